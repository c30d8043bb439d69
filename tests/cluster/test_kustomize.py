from dev.programs import ROOT

REGISTRATIONS = ("get", "mutatingwebhookconfigurations,validatingwebhookconfigurations", "--output=name")


def test_kustomize_installs_and_uninstalls(plane):
    assert "Warning" not in plane.kubectl("apply", "-k", ROOT / "deploy").stderr
    assert "/zz-gpu-policy" in plane.kubectl(*REGISTRATIONS).stdout
    plane.kubectl("delete", "-k", ROOT / "deploy", "--wait=false")
    assert plane.kubectl(*REGISTRATIONS).stdout == ""
