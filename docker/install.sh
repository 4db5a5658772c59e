#!/bin/sh
# Makes the Python environment of one image, with only what that image imports.
#   sh docker/install.sh worker|gateway|workstation DIR ['[cuda]'|'[czi]']
set -eu
image=$1 environment=$(realpath "$2") extras=$(echo "${3:-}" | tr '[],' '   ')
cd "$(dirname "$0")/requirements"

install() {
    "$environment/bin/pip" install --quiet --no-cache-dir --no-compile \
        --constraint ../../constraints.txt "$@"
}

case $image in
    worker) extras=${extras:-cpu} modules="cilia_host.listening, cilia_motion.servicer" ;;
    gateway) modules="cilia_host.listening, cilia_gateway.servicer" ;;
    workstation) modules="cilia_integrations.cli, cilia_web.server" ;;
esac

python3 -m venv "$environment"
install $(printf -- '--requirement %s.txt ' "$image" $extras)
install --no-deps ../..
[ "$image" = worker ] || install --no-deps --requirement without-dependencies.txt
"$environment/bin/pip" uninstall --quiet --yes pip setuptools

cd "$environment"/lib/python3*/site-packages
rm -r numpy/tests numpy/*/tests
if [ "$image" != worker ]; then
    # These two ship 60 MB of debugging symbols. Stripping the libraries beside them breaks those.
    find av imagecodecs -name '*.so' -exec strip --strip-unneeded {} +
    # No reader takes AVIF, and only the workers load a model.
    rm -f imagecodecs/_avif.* imagecodecs.libs/libavif* imagecodecs.libs/libaom*
    rm -f PIL/_avif.* pillow.libs/libavif*
    rm -r pydicom/data/test_files cilia_core/model/shipped
fi
# A container cannot write bytecode, so compile what it starts with. A missing package fails here.
"$environment/bin/python" -c "import $modules"
