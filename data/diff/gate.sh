#!/bin/bash
set -euo pipefail
here=$(dirname "$0")
tenspect check "$1" --spec "$here/model.spec.json"
tenspect diff "$here/reference.safetensors" "$1" --rtol 1e-4 --atol 1e-6
echo "$1 is ready"
