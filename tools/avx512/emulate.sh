#!/usr/bin/env bash
# Runs a command on an emulated processor with AVX-512, prints its output and exits with its status.
#
#   tools/avx512/emulate.sh [--with PATH]... [--cpu MODEL] [--timeout SECONDS] COMMAND [ARGUMENT]...
#
# The guest is a small Linux under Bochs, without a network. It gets BusyBox, the SHARDPACK_* variables, and
# copies of COMMAND and of each --with file or folder at their own paths, with the libraries that they load.
# What it writes is thrown away. Status 124 means that time ran out, and 125 that the emulation failed.
set -euo pipefail
# shellcheck source=tools/environment.sh
source "$(dirname "$0")/../environment.sh"

fail() {
  echo "emulate.sh: $2" >&2
  exit "$1"
}

paths=() cpu=corei7_skylake_x seconds=1800
while [[ ${1-} == --* ]]; do
  (($# >= 2)) || fail 2 "$1 needs a value"
  case $1 in
    --with) paths+=("$2") ;;
    --cpu) cpu=$2 ;;
    --timeout) seconds=$2 ;;
    *) fail 2 "there is no option $1; use --with, --cpu or --timeout" ;;
  esac
  shift 2
done
(($# > 0)) || fail 2 "name a command, such as build/tests/common/image_test"
# Any other command is BusyBox's.
if [[ $1 == */* ]]; then paths+=("$1"); fi
for path in "${paths[@]}"; do [[ -e $path ]] || fail 2 "$path does not exist"; done

install_packages bochs bochs-term bochsbios vgabios isolinux syslinux-common genisoimage cpio >&2

work=$(mktemp -d)
emulator=
trap '[[ -z $emulator ]] || kill "$emulator" 2>/dev/null; rm -rf "$work"' EXIT

# The guest's kernel and shell are unpacked, not installed.
guest=$downloads/avx512-guest
if [[ ! -d $guest ]]; then
  kernel=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ {print $2}')
  (cd "$work" && apt-get download "$kernel" busybox-static) >&2
  for package in "$work"/*.deb; do dpkg -x "$package" "$work/unpacked"; done
  mkdir -p "$guest.partial"
  cp "$work"/unpacked/boot/vmlinuz-* "$guest.partial/vmlinuz"
  find "$work/unpacked" -path '*/bin/busybox' -exec cp {} "$guest.partial" \;
  mv "$guest.partial" "$guest"
fi

files=$work/files
mkdir -p "$files"/{busybox,dev,proc,sys,tmp} "$files$PWD" "$work/disc"
cp "$guest/busybox" "$files/busybox"
for path in "${paths[@]}"; do
  realpath --no-symlinks "$path"
  find -L "$path" -type f -executable -exec ldd {} \; 2>/dev/null | awk '/\(0x/ && $(NF - 1) ~ /^\// {print $(NF - 1)}'
done | sort -u | xargs -r -d '\n' cp -RLf --parents -t "$files"

quoted() { printf "'%s' " "${@//\'/\'\\\'\'}"; }
# The serial ports carry the kernel's messages, the command's output, and its status.
cat >"$files/init" <<INIT
#!/busybox/busybox sh
/busybox/busybox --install -s /busybox
export PATH=/busybox HOME=/tmp
mount -t devtmpfs dev /dev; mount -t proc proc /proc; mount -t sysfs sys /sys
for port in 1 2; do stty -F /dev/ttyS\$port 115200 raw clocal; done
grep -qw avx512bw /proc/cpuinfo || { echo "The guest has no AVX-512."; poweroff -f; }
$(for name in "${!SHARDPACK_@}"; do echo "export $(quoted "$name=${!name}")"; done)
cd $(quoted "$PWD")
{ $(quoted "$@") </dev/null 2>&1; echo \$? >/status; } | cat >/dev/ttyS1
cat /status >/dev/ttyS2
poweroff -f
INIT
chmod +x "$files/init"
(cd "$files" && find . | cpio --quiet -o -H newc) >"$work/disc/initrd"

cp "$guest/vmlinuz" /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 "$work/disc"
# Bochs 2.7 misreports the size of compacted register state, at which Linux would turn AVX off.
cat >"$work/disc/isolinux.cfg" <<BOOT
default linux
label linux
kernel vmlinuz
append initrd=initrd console=ttyS0,115200 quiet clearcpuid=xsaves,xsavec,fsrm mitigations=off nokaslr cryptomgr.notests
BOOT
genisoimage -quiet -o "$work/disc.iso" -b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table "$work/disc"

cat >"$work/bochsrc" <<MACHINE
cpu: model=$cpu, ips=100000000, reset_on_triple_fault=0
memory: guest=2048, host=2048
romimage: file=/usr/share/bochs/BIOS-bochs-latest, options=fastboot
ata0-master: type=cdrom, path=disc.iso, status=inserted
boot: cdrom
display_library: term
speaker: enabled=0
sound: driver=dummy
com1: enabled=1, mode=file, dev=kernel.log
com2: enabled=1, mode=file, dev=output
com3: enabled=1, mode=file, dev=status
log: bochs.log
panic: action=fatal
MACHINE

cd "$work"
touch output status kernel.log bochs.log
# Debian's Bochs starts in its debugger.
printf 'continue\nquit\n' >debugger
TERM=vt100 timeout --kill-after 2 "$seconds" bochs -q -f bochsrc -rc debugger </dev/null >screen.log 2>&1 &
emulator=$!
tail -c +1 -f --pid "$emulator" output
ended=0
wait "$emulator" || ended=$?
emulator=
if [[ -s status ]]; then exit "$(<status)"; fi
tail -n 15 screen.log bochs.log kernel.log >&2
((ended != 124 && ended != 137)) || fail 124 "the command did not end in $seconds seconds; raise --timeout"
fail 125 "the guest stopped before the command ended; the logs above may say why"
