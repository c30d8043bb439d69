# A pod that needs no GPU never reaches the webhook.
apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  containers:
    - name: main
      image: example.com/web:1
      resources:
        limits: {cpu: 1}
