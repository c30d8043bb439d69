name: gpu-policy check
description: Refuses GPU pods that are malformed, forbidden or can never be scheduled, at the line to change.
inputs:
  paths:
    description: Files and folders to check, one on each line.
    default: "."
  exclude:
    description: Files and folders to leave out, one pattern on each line, as in .gitignore.
  render:
    description: true to render charts and kustomizations, with the runner's helm and kubectl.
    default: "false"
  values:
    description: With render, files of values for every chart, one on each line.
  policy:
    description: The policy, or Helm values or a ConfigMap with it. Without it, the snapshot's own policy, or else mode enforce and no rules.
  nodes:
    description: What `gpu-policy fleet -o yaml` or `kubectl get nodes -o yaml` printed. Without it, fit is not checked.
  namespace:
    description: For objects that name none.
  strict:
    description: true to fail on warnings too.
    default: "false"
  sarif-file:
    description: Where to write the findings as SARIF too.
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: "3.12"
        update-environment: false
    - name: Install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/gpu-policy"
        "$RUNNER_TEMP/gpu-policy/bin/pip" install --quiet "${GITHUB_ACTION_PATH}[dra]"
    - name: Check
      shell: bash
      # Inputs reach the script only as variables, so the shell never reads them as code.
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_EXCLUDE: ${{ inputs.exclude }}
        INPUT_RENDER: ${{ inputs.render }}
        INPUT_VALUES: ${{ inputs.values }}
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_NODES: ${{ inputs.nodes }}
        INPUT_NAMESPACE: ${{ inputs.namespace }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_SARIF_FILE: ${{ inputs.sarif-file }}
      run: |
        check=("$RUNNER_TEMP/gpu-policy/bin/gpu-policy" check)
        if [[ $INPUT_POLICY ]]; then check+=("--policy=$INPUT_POLICY"); fi
        if [[ $INPUT_NODES ]]; then check+=("--nodes=$INPUT_NODES"); fi
        if [[ $INPUT_NAMESPACE ]]; then check+=("--namespace=$INPUT_NAMESPACE"); fi
        case $INPUT_STRICT in
          true) check+=(--strict) ;;
          false | "") ;;
          *) echo "::error::strict must be true or false"; exit 2 ;;
        esac
        case $INPUT_RENDER in
          true) check+=(--render) ;;
          false | "") ;;
          *) echo "::error::render must be true or false"; exit 2 ;;
        esac
        while read -r pattern; do
          if [[ $pattern ]]; then check+=("--exclude=$pattern"); fi
        done <<< "$INPUT_EXCLUDE"
        while read -r file; do
          if [[ $file ]]; then check+=("--values=$file"); fi
        done <<< "$INPUT_VALUES"
        paths=()
        while read -r path; do
          if [[ $path ]]; then paths+=("$path"); fi
        done <<< "$INPUT_PATHS"
        if [[ ${#paths[@]} == 0 ]]; then echo "::error::paths names no file or folder"; exit 2; fi
        if [[ $INPUT_SARIF_FILE ]]; then
          # The run below gives the same status and the same messages.
          "${check[@]}" --output=sarif -- "${paths[@]}" > "$INPUT_SARIF_FILE" 2> /dev/null || true
        fi
        "${check[@]}" --output=github -- "${paths[@]}"
