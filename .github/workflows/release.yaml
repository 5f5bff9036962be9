name: Release
on:
  workflow_dispatch:
    inputs:
      component:
        description: The component to release
        type: choice
        options: [authproxy, aaq-operator, statussync, extensions, k3s-controlplane]
      version:
        description: X.Y.Z
        required: true
permissions: {actions: read, contents: write, packages: write}
concurrency: release
jobs:
  release:
    runs-on: ubuntu-latest
    env:
      COMPONENTS: ${{ inputs.component }}
      VERSION: ${{ inputs.version }}
      ARCH: amd64,arm64
      GH_TOKEN: ${{ github.token }}
    steps:
    - uses: actions/checkout@v5
      with: {fetch-depth: 0}
    - uses: actions/setup-go@v6
      with: {go-version-file: go.work}
    - uses: mamba-org/setup-micromamba@v2
    - name: Require that CI has passed
      run: |
        passed=$(gh run list --workflow CI --commit "$GITHUB_SHA" --status success --json databaseId --jq length)
        [ "$passed" -gt 0 ] || { echo "CI has not passed on $GITHUB_SHA" >&2; exit 1; }
    - name: Tag and build
      run: |
        git config user.name "$GITHUB_ACTOR"
        git config user.email "$GITHUB_ACTOR@users.noreply.github.com"
        make release
    # The tags go last, as they cannot be taken back.
    - name: Publish
      run: |
        echo "$GH_TOKEN" | docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin
        make push REGISTRY=ghcr.io
        git push --atomic --follow-tags origin HEAD
        tar --create --gzip --file "$RUNNER_TEMP/$COMPONENTS-$VERSION.tar.gz" --directory dist "$COMPONENTS"
        gh release create "$COMPONENTS/v$VERSION" --notes "" "$RUNNER_TEMP/$COMPONENTS-$VERSION.tar.gz" "dist/$COMPONENTS"/{SHA256SUMS,images.txt,sbom.cdx.json}
