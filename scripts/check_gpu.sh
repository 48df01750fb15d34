#!/usr/bin/env bash
# On a machine with a GPU: build judder, run the CUDA and AVX-512 tests and compute-sanitizer, and
# print the GPU benchmarks and the CPU's thread scaling. It needs no network and installs only into
# a temporary directory.
#
#   scripts/check_gpu.sh [WHEEL...]
#
# WHEEL      a package that the machine's Python lacks. A wheel of judder replaces the build.
# TIMEOUT    seconds for the whole script (default 570). A step that exceeds it fails.
# LOG_FILE   a file that also receives the full output of every step.
set -uo pipefail

timeout_seconds=${TIMEOUT:-570}
log_file=$(realpath "${LOG_FILE:-/dev/null}")
site=$(mktemp -d)
trap 'rm -rf "$site"' EXIT
export PYTHONPATH=$site${PYTHONPATH:+:$PYTHONPATH} PYTHONUNBUFFERED=1
install=(python3 -m pip install --quiet --no-index --no-deps --no-compile --target "$site")
if (($#)); then "${install[@]}" "$@" || exit; fi

cd "$(dirname "$0")/.." || exit
if [[ ! -d $site/judder ]]; then
  timeout 150 "${install[@]}" --no-build-isolation . -C cmake.define.JUDDER_CUDA=ON || exit
fi
# Without this, a missing part would skip every test, and the script would pass.
timeout 60 python3 -c 'import judder.backend.cuda' || exit
echo "Installed after $SECONDS s, on$(grep --max-count 1 'model name' /proc/cpuinfo | cut -d: -f2)"

# run_step NAME RESERVE COMMAND... stops the command RESERVE seconds before the script's timeout.
run_step() {
  local start=$SECONDS limit=$((timeout_seconds - $2 - SECONDS))
  timeout --kill-after 5 $((limit > 0 ? limit : 1)) "${@:3}" >"$site/$1.log" 2>&1 ||
    echo "$1" >>"$site/failed"
  printf '==> %s, %d s\n%s\n\n' "$1" $((SECONDS - start)) "$(<"$site/$1.log")" |
    tee --append "$log_file"
}

# run_check NAME COMMAND... runs in the background: CuPy spends much of a first run compiling on one
# core. The checks leave the benchmarks two minutes, and then an idle machine.
run_check() { OMP_NUM_THREADS=2 run_step "$1" 120 "${@:2}" & }

pytest_options=(-q --tb=short -p no:cacheprovider)
cuda_tests=("${pytest_options[@]}" -k "cuda and not shim")
for directory in backend features scn ensemble svit; do
  run_check "cuda-$directory" python3 -m pytest "${cuda_tests[@]}" "tests/$directory"
done

if python3 -c 'from judder.backend import cpu; exit("avx512" not in cpu.instruction_sets)'; then
  mapfile -t files < <(grep -rlE --include 'test_*.py' '\b(isa|hardware|backend|call)[,)]' tests)
  run_check avx512 python3 -m pytest "${pytest_options[@]}" -k avx512 "${files[@]}"
else
  echo "Skipped the AVX-512 tests: this processor lacks x86-64-v4." | tee --append "$log_file"
fi

# CuPy's pool would hide a write beyond an array's end.
unpooled='import sys, cupy, pytest; cupy.cuda.set_allocator(None); sys.exit(pytest.main())'
kernel_tests=(
  tests/backend/test_{nodes,fitting}.py
  tests/features/test_spectra.py::test_stft_equals_scipy
  tests/features/test_band_features.py::test_band_features_match_the_reference
  tests/features/test_band_features.py::test_quantiles_match_the_reference_for_every_rank_and_frame_count
  tests/ensemble/test_components.py::test_prediction_matches_the_routes_and_formulas
  tests/svit/test_devices.py::test_{loss_kernel_equals_the_reference,device_prediction_equals_cpu_prediction}
)
for tool in memcheck racecheck synccheck; do
  run_check $tool compute-sanitizer --tool $tool --error-exitcode 1 --kernel-name kns=judder \
    --report-api-errors no python3 -c "$unpooled" "${cuda_tests[@]}" "${kernel_tests[@]}"
done
wait
run_step benchmarks 30 python3 -m benchmarks.gpu
run_step thread-scaling 0 python3 -m benchmarks.thread_scaling

if [[ -e $site/failed ]]; then
  echo "Failed or timed out: $(xargs <"$site/failed")"
  exit 1
fi
