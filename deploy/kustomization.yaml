apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - install.yaml
  - mutatingwebhook.yaml
# No image is published. Build the Dockerfile, push it, and name it here.
images:
  - name: gpu-policy
    newName: gpu-policy
