# shellcheck shell=bash
# Completion for spectrad. The words come from the program's own help.
_spectrad() {
  local word=${COMP_WORDS[COMP_CWORD]} command=${COMP_WORDS[1]} words
  if ((COMP_CWORD == 1)); then
    words="--help --version $("$1" --help 2>/dev/null | sed -n '/^Subcommands:/I,$s/^  \([a-z]\+\).*/\1/p')"
  elif [[ $word == -* ]]; then
    words=$("$1" "$command" --help 2>/dev/null | grep -o '^  -[^ ]*' | grep -o -- '--[a-z-]*')
  elif [[ $command == drill ]] && ((COMP_CWORD == 2)); then
    words="hang crash error wrong-result"
  fi
  mapfile -t COMPREPLY < <(compgen -W "${words:-}" -- "$word")
}
complete -o default -F _spectrad spectrad
