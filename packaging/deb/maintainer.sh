# shellcheck shell=bash
set -e
epilog=${DPKG_ROOT:-}/usr/libexec/slurm-diagnose/slurm-diagnose-epilog

# While the path is diverted, dpkg's removal passes it by, so that it is never missing.
diversion() {
  local path=${epilog#"${DPKG_ROOT:-}"}
  dpkg-divert --quiet --no-rename --package slurm-diagnose-stand-in --divert "$path.removed" "$1" "$path"
}

prerm() {
  [ "$1" != remove ] || diversion --add
}

postinst() {
  [ "$1" != abort-remove ] || diversion --remove
  if [ "$1" = configure ] && [ -z "${2:-}" ]; then
    echo "slurm-diagnose: Slurm's configuration is unchanged. \`sdiagnose doctor\` prints the lines to add."
  fi
}

postrm() {
  case $1 in
    remove)
      [ ! -e "$epilog" ] || put_stand_in "$epilog"
      diversion --remove
      drop_needless_stand_in "$epilog"
      ;;
    purge)
      drop_needless_stand_in "$epilog"
      rm -rf "${DPKG_ROOT:-}"/{var/spool,run}/slurm-diagnose
      ;;
  esac
}
