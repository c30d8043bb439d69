"""Made-up pages in the format of NVIDIA's dcgm-exporter."""

from typing import NamedTuple


class Device(NamedTuple):
    gpu: int
    percent: int = 0
    mib: int = 0
    holder: str = ""  # namespace/pod
    mig_id: int | None = None


def page(node_label, node, model, *devices):
    lines = {}
    for device in devices:
        labels = {
            "gpu": device.gpu,
            "UUID": f"GPU-{node}-{device.gpu}",
            "device": f"nvidia{device.gpu}",
            "modelName": model,
            node_label: node,
        }
        values = {"DCGM_FI_DEV_FB_USED": device.mib}
        if device.mig_id is None:
            # The two measures differ on a real card too.
            values |= {"DCGM_FI_DEV_GPU_UTIL": device.percent, "DCGM_FI_PROF_GR_ENGINE_ACTIVE": device.percent / 200}
        else:
            labels |= {"GPU_I_PROFILE": "3g.40gb", "GPU_I_ID": device.mig_id}
            values |= {"DCGM_FI_PROF_GR_ENGINE_ACTIVE": device.percent / 100}
        if device.holder:
            namespace, pod = device.holder.split("/")
            labels |= {"container": "main", "namespace": namespace, "pod": pod}
        inner = ",".join(f'{name}="{value}"' for name, value in labels.items())
        for name, value in values.items():
            lines.setdefault(name, [f"# TYPE {name} gauge"]).append(f"{name}{{{inner}}} {value}")
    return "".join(f"{line}\n" for family in lines.values() for line in family)
