- id: gpu-policy
  name: gpu-policy check
  description: Refuses GPU pods that are malformed, forbidden or can never be scheduled.
  entry: gpu-policy check
  language: python
  additional_dependencies: [".[dra]"]
  types_or: [yaml, json]
  # One run for all files, so that a Namespace in one gives its labels to the pods in the others.
  require_serial: true
