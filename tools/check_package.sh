#!/usr/bin/env bash
# Install the package as users do, outside the checkout and in clean environments.
#
#   check_package.sh install   run the demo from a wheel, the sdist and a git URL
#   check_package.sh newest    run the tests on the newest scikit-learn for $PYTHON
#
# Further arguments go to pytest. It checks the last commit, not the working tree.
set -euo pipefail
unset PYTHONDONTWRITEBYTECODE # pip gets --no-compile
repo=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-python3}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git clone -q "$repo" "$work/source"
"$python" -m venv "$work/env"
cd "$work"
pip="env/bin/python -m pip -q --disable-pip-version-check"

case "${1:-install}" in
install)
    "$python" -m venv builder
    builder/bin/python -m pip -q --disable-pip-version-check install build
    builder/bin/python -m build --outdir dist source >build.log 2>&1 || { cat build.log; exit 1; }
    cp source/examples/demo.py .
    for origin in dist/*.whl dist/*.tar.gz "git+file://$work/source"; do
        $pip install --no-compile "$origin"
        env/bin/python demo.py >demo.log
        grep -q "The samples differ" demo.log
        env/bin/python - <<'PYTHON'
import importlib.resources
import importlib.util

import sklearn_kscore

for name in "pandas", "polars", "matplotlib", "dask":
    assert importlib.util.find_spec(name) is None, f"{name} came along"
assert importlib.resources.files(sklearn_kscore).joinpath("py.typed").is_file()
try:
    sklearn_kscore.two_sample_test(range(9), range(9)).plot()
except ImportError as error:
    assert "pip install matplotlib" in str(error), error
else:
    raise AssertionError("plot() ran without matplotlib")
PYTHON
        $pip uninstall -y sklearn-kscore
        echo "ok: ${origin##*/}"
    done
    ;;
newest)
    $pip install --no-compile -e "source[test]"
    env/bin/python -c "import sklearn; print('scikit-learn', sklearn.__version__)"
    cd source
    OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 ../env/bin/python -m pytest -q -n auto "${@:2}"
    ;;
*)
    echo "usage: $0 [install | newest]" >&2
    exit 2
    ;;
esac
