# shellcheck shell=bash
# The traced script's BASH_ENV. It leaves no variable or function behind, and what `set -x` would
# print about it goes to /dev/null. The plugin fills in the words that begin with FILL_.
# shellcheck disable=SC2016,SC2050,SC1091
{
  if [[ $$ == FILL_PID ]]; then
    exec 618<&-
  fi
  FILL_RESTORE
  if [[ -r "FILL_THEIRS" ]]; then
    builtin . "FILL_THEIRS" 2>&619 619>&-
  fi
  if [[ $$ == FILL_PID && $- != *[vT]* && -z ${BASH_XTRACEFD-} && -z $(builtin trap -p DEBUG RETURN) ]]; then
    # The DEBUG trap learns a command's status when the next one begins. This is the last one's "next".
    [[ -n $(builtin trap -p EXIT) ]] || builtin trap '{ builtin : slurm-diagnose; } 2>/dev/null' EXIT
    builtin set -T
    # `case` keeps $? and PIPESTATUS, and printf ends in "$_" to keep that. LINENO counts the trap's
    # own lines too, so it is read on the first. Tracing gives way to a script that needs the DEBUG
    # or RETURN trap or `set -T` itself, or that would print this trap's text.
    builtin trap -- '{ case ${BASH_SOURCE-} in "$0") builtin printf "%s %s %s %s %s\1%.2000s\0%.0s" "$BASHPID" "$LINENO" "${#BASH_SOURCE[@]}" "$?" "${PIPESTATUS[*]/%/,}" "$BASH_COMMAND" "$_" >&617 || builtin : "$_" ;; esac
      case $BASH_COMMAND in trap\ * | set\ * | shopt\ * | *BASH_XTRACEFD=*)
        case $BASH_COMMAND in
          trap\ *\ [Dd][Ee][Bb][Uu][Gg] | trap\ *\ DEBUG\ * | trap\ *\ [Rr][Ee][Tt][Uu][Rr][Nn] | trap\ *\ RETURN\ * | \
          set*\ -[vT]* | set*\ -[a-zA-Z][vT]* | set*\ -[a-zA-Z][a-zA-Z][vT]* | set*\ -[a-zA-Z][a-zA-Z][a-zA-Z][vT]* | \
          set\ *o\ verbose* | set\ *o\ functrace* | shopt\ -s*extdebug* | *BASH_XTRACEFD=*)
            builtin set +T
            builtin trap - DEBUG
            [[ $(builtin trap -p EXIT) != *": slurm-diagnose;"* ]] || builtin trap - EXIT
            builtin printf "stop\0" >&617 || builtin : ;;
        esac ;;
      esac; } 2>/dev/null' DEBUG
  fi
} 619>&2 2>/dev/null
