"""The kinds that the webhook is called on, by API group. Pod specs are found by shape, so a kind needs no more."""

WORKLOADS: dict[str, tuple[str, ...]] = {
    "": ("replicationcontrollers",),
    "apps": ("deployments", "replicasets", "statefulsets", "daemonsets"),
    "batch": ("jobs", "cronjobs"),
    "batch.volcano.sh": ("jobs", "cronjobs"),
    "kubeflow.org": ("pytorchjobs", "tfjobs", "mpijobs", "xgboostjobs", "paddlejobs", "jaxjobs", "notebooks"),
    "trainer.kubeflow.org": ("trainjobs", "trainingruntimes", "clustertrainingruntimes"),
    "ray.io": ("rayclusters", "rayjobs", "rayservices"),
    "jobset.x-k8s.io": ("jobsets",),
    "leaderworkerset.x-k8s.io": ("leaderworkersets",),
    "argoproj.io": ("workflows", "workflowtemplates", "clusterworkflowtemplates", "cronworkflows", "rollouts"),
    "serving.kserve.io": ("inferenceservices", "llminferenceservices", "servingruntimes", "clusterservingruntimes"),
    "serving.knative.dev": ("services",),
    "sparkoperator.k8s.io": ("sparkapplications",),
}
