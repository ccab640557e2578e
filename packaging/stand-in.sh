# shellcheck shell=bash
# A missing Epilog drains every node, so a removal leaves a stand-in while Slurm may still name the path.

put_stand_in() { # EPILOG
  cat >"$1.new" <<'SCRIPT'
#!/bin/sh
# Stand-in: slurm-diagnose has been removed, and a missing Epilog would drain this node.
# Delete this file once Slurm's configuration no longer names it and slurmd has re-read that.
exit 0
SCRIPT
  chmod 755 "$1.new"
  mv -fT "$1.new" "$1"
}

is_stand_in() { grep -qsI '^# Stand-in: slurm-diagnose' "$1"; }

# In doubt the answer is yes: a needless stand-in costs nothing.
slurm_may_run_epilog() {
  local mention='^[^#]*slurm-diagnose-epilog' running pattern path
  local folders=(/etc/slurm /etc/slurm-llnl /run/slurm/conf ${SLURM_CONF:+"$(dirname "$SLURM_CONF")"})
  grep -qsIR -D skip --exclude='*.toml' --exclude='*~' "$mention" "${folders[@]}" && return
  find "${folders[@]}" -lname '*slurm-diagnose*' 2>/dev/null | grep -q epilog && return
  if ! running=$(timeout 10 scontrol show config 2>/dev/null </dev/null); then
    [ -d /var/spool/slurm-diagnose ] || grep -qsx slurmd /proc/[0-9]*/comm ||
      grep -qsiIR -D skip '^\s*\(Epilog\s*=\|Include\s\)' --include=slurm.conf "${folders[@]}"
    return
  fi
  # The slot may hold a wrapper script, a link or a glob.
  while read -r pattern; do
    [[ $pattern =~ $mention ]] && return
    while read -r path; do
      [[ $(readlink -m "$path") =~ $mention ]] || grep -qsI -e "$mention" -e run-parts "$path" && return
    done < <(compgen -G "$pattern")
  done < <(sed -nE 's/^Epilog(\[[0-9]+\])? *= *//p' <<<"$running")
  return 1
}

drop_needless_stand_in() { # EPILOG
  is_stand_in "$1" || return 0
  if slurm_may_run_epilog; then
    echo "Slurm may still run $1, so a stand-in that does nothing is left there."
    echo "Delete it after taking it out of slurm.conf and running \`scontrol reconfigure\`."
  else
    rm "$1"
    rmdir "${1%/*}" 2>/dev/null || true
  fi
}
