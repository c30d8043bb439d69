# Written by `make deploy`, from dev/chart/.
apiVersion: v2
name: gpu-policy
description: Places GPU pods on the right card, or refuses them with the fix
version: 0.1.0
appVersion: 0.1.0
