#!/bin/bash
# make-image.sh GUEST_FILES REPOSITORY: makes `kernel` and `initramfs` in this folder, for a guest that runs `script`.
set -euo pipefail
files=$1 repository=$2
here=$(dirname "$(realpath "$0")")

ln -s "$files"/boot/vmlinuz-* kernel
mkdir -p image/{modules,host,changes,root}
cp /bin/busybox script image/
cp "$here/init.sh" image/init
declare -p files repository >image/places

# Only those that mount the host's files; the rest are loaded from there.
modprobe --dirname "$files" --set-version "$(basename "$files"/lib/modules/*)" --show-depends \
    --all virtio_pci 9pnet_virtio 9p overlay | while read -r action module _; do
    if [[ $action == insmod && ! -e image/modules/${module##*/} ]]; then
        cp "$module" image/modules/
        echo "${module##*/}" >>image/modules/order
    fi
done
(cd image && find . | cpio --quiet --create --format newc) >initramfs
