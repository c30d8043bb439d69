import os
import signal
import subprocess
import sys
from itertools import islice, takewhile

from dev import demo
from dev.programs import ROOT, Unavailable

CODES = ("[never-fits]", "[fractional-gpu]", "[unknown-gpu-resource]", "[forbidden-model]")


def start(folder, *flags):
    environment = {**os.environ, "TMPDIR": str(folder), "PYTHONUNBUFFERED": "1"}
    return subprocess.Popen(
        [sys.executable, "-m", "dev.demo", *flags], cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True
    )


def test_the_demo_binds_and_refuses_and_stays_up_until_ctrl_c(real_programs, tmp_path):
    process = start(tmp_path, "--keep")
    try:
        output = "".join(takewhile(lambda line: "stays up until Ctrl-C" not in line, process.stdout))
        exports = "".join(islice(process.stdout, 3))
        script = f"{exports}kubectl apply --cache-dir= -f examples/pods/too-big.yaml; gpu-policy pending"
        script += "; gpu-policy check examples/pods/forbidden.yaml --cluster"
        tried = subprocess.run(["sh", "-c", script], cwd=ROOT, capture_output=True, text=True, timeout=120)
    finally:
        process.send_signal(signal.SIGINT)
    assert "Everything is stopped" in process.communicate(timeout=60)[0]
    assert process.returncode == 0
    assert ("[never-fits]" in tried.stderr, "Job default/pretrain" in tried.stdout) == (True, True), tried
    assert "[forbidden-model]" in tried.stdout
    assert all(words in output for words in ("pod/finetune is bound to h100-1", "pod/web is bound to cpu-1", *CODES))
    from_zero, _, over_limit = output.partition("from-zero.yaml\n")[2].partition("over-limit.yaml\n")
    assert from_zero.startswith("pod/from-zero waits for Karpenter")
    assert "the largest has 4" in over_limit
    assert "pod/embed is bound to dra-1; its claim holds the NVIDIA L4" in output
    assert "waiting  cards-in-use  Job default/pretrain" in output.partition("$ gpu-policy pending")[2]
    assert list(tmp_path.iterdir()) == []
    shown = (ROOT / "README.md").read_text().partition("$ kubectl apply -f examples/pods/too-big.yaml\n")[2]
    assert " ".join(shown.partition("```")[0].split()) in " ".join(output.split())
    assert "never-fits" in shown
    spread, _, packed = output.partition("In namespace spread")[2].partition("In namespace packed")
    assert "pod/large, of 8 cards, waits" in spread
    assert "pod/large, of 8 cards, is bound to h100-" in packed


def test_ctrl_c_cleans_up(real_programs, tmp_path):
    process = start(tmp_path)
    assert any("kubectl get nodes" in line for line in process.stdout)
    process.send_signal(signal.SIGINT)
    assert "Interrupted" in process.communicate(timeout=60)[0]
    assert list(tmp_path.iterdir()) == []


def test_without_the_programs_it_shows_the_same_verdicts(monkeypatch, capfd):
    def missing(name):
        raise Unavailable(f"{name} is missing")

    monkeypatch.setattr(demo, "program", missing)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    assert demo.main() == 0
    output = capfd.readouterr().out
    assert all(words in output for words in ("there is no control plane", "cards-in-use", *CODES))
