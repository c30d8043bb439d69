name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml

  publish:
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: write  # for the release that holds the wheel
      packages: write
    env:
      REGISTRY: ${{ vars.REGISTRY }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Name the image
        run: |
          : "${REGISTRY:?Set the repository variable REGISTRY, as CONTRIBUTING.md describes}"
          echo "IMAGE=$REGISTRY/${GITHUB_REPOSITORY,,}" >> "$GITHUB_ENV"
      - name: Build the wheel and the chart
        run: make dist TAG="$GITHUB_REF_NAME" IMAGE="$IMAGE"
      - name: Build the image
        run: |
          docker build --tag "$IMAGE:${GITHUB_REF_NAME#v}" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          docker run --rm --read-only "$IMAGE:${GITHUB_REF_NAME#v}" --version
      # Everything is built before anything is pushed, and the image comes before the chart that names it.
      - name: Publish
        run: |
          docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          helm registry login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker push "$IMAGE:${GITHUB_REF_NAME#v}"
          helm push dist/*.tgz "oci://$IMAGE/charts"
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes --repo "$GITHUB_REPOSITORY"
