#!/usr/bin/env bash
# The GPU tests, then the benchmarks, in under ten minutes. Results go to $OUT, or to the current folder.
#
#   benchmarks/gpu.sh              run, with the `python` that has PyTorch
#   benchmarks/gpu.sh pack 3.12    for a GPU machine with no network and that Python: fill .gpu-kit/ (about 40 MB)
#
# With .gpu-kit/ present nothing is downloaded: DINOv2 gets random weights, and HTTP and astad batch are left out.
# The commands take longer to test, and need the network: python -m pytest tests/gpu/test_commands.py
set -euo pipefail
out=$(cd "${OUT:-.}" && pwd)
cd "$(dirname "$0")/.."
kit=$PWD/.gpu-kit
export PYTHONUNBUFFERED=1

if [ "${1:-}" = pack ]; then
  rm -rf "$kit"
  # What ComfyUI's library and ours import beyond a usual PyTorch, transformers and pytest installation.
  python -m pip download --quiet --no-deps --only-binary=:all: --python-version "$2" --dest "$kit" \
    --platform manylinux_2_28_x86_64 --platform manylinux2014_x86_64 \
    av comfy-aimdo==0.4.11 platformdirs torchsde trampoline websocket-client
  python -m pip download --quiet --no-deps --only-binary=:all: --platform any --dest "$kit" comfy-kitchen==0.2.26
  comfyui=$(python -c "from astad_core.server.install import cached_comfyui; print(cached_comfyui().folder)")
  tar -cJf "$kit/comfyui.tar.xz" --exclude=__pycache__ --exclude=./blueprints -C "$comfyui" .
  du -sh "$kit"
  exit
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/packages"
ln -s "$PWD/astad_core" "$scratch/packages/" # The checkout itself on the path would shadow ComfyUI's `nodes`.
export PYTHONPATH=$scratch/packages${PYTHONPATH:+:$PYTHONPATH}
options=("$@")
if [ -d "$kit" ]; then
  python -m pip install --quiet --no-index --no-deps --no-compile --target "$scratch/packages" "$kit"/*.whl
  mkdir "$scratch/comfyui"
  tar -xf "$kit/comfyui.tar.xz" -C "$scratch/comfyui"
  export ASTAD_TEST_COMFYUI=$scratch/comfyui
  options+=(--offline)
fi

status=0
timeout 130 python -m pytest -q tests/gpu/test_cuda.py || status=1
timeout 60 python -m benchmarks --only attention --json "$out/attention.json" "${options[@]}" || status=1
timeout 70 python -m benchmarks --only features --json "$out/features.json" "${options[@]}" || status=1
timeout 330 python -m benchmarks --only frame --json "$out/frame.json" "${options[@]}" || status=1
exit $status
