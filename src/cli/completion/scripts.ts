// The completion scripts. Each passes the words to `tiderun __complete`, and shows what answer.ts prints.

export type Shell = "bash" | "zsh" | "fish";

const bash = String.raw`_tiderun() {
  local typed words line directive=4 lead
  # COMP_WORDS is also split at = and :, which flags and the names of contexts contain.
  typed=@{COMP_LINE:0:COMP_POINT}
  read -ra words <<< "$typed"
  [[ $typed == *[[:space:]] ]] && words+=("")
  lead=@{words[@{#words[@]}-1]}
  lead=@{lead%"$2"}
  words=("@{words[@]/#\~\//$HOME/}")
  COMPREPLY=()
  while IFS= read -r line; do
    case $line in
      :*) directive=@{line#:} ;;
      *) line=@{line%%$'\t'*}; COMPREPLY+=("$(printf %q "@{line#"$lead"}")") ;;
    esac
  done < <("@{words[0]}" __complete "@{words[@]:1}" 2>/dev/null </dev/null)
  [[ $directive == 0 ]] || compopt +o default 2>/dev/null
  return 0
}
complete -o default -F _tiderun tiderun
`;

const zsh = String.raw`#compdef tiderun
_tiderun() {
  local -a lines choices typed
  local line value
  typed=("@{(@Q)words[1,CURRENT-1]}" "@{(Q)PREFIX}")
  typed=("@{(@)typed/#\~\//$HOME/}")
  lines=("@{(@f)$("@{typed[1]}" __complete "@{(@)typed[2,-1]}" 2>/dev/null </dev/null)}")
  if [[ @{lines[-1]} == :0 ]]; then
    compset -P '--*='
    _files
    return
  fi
  for line in "@{(@)lines[1,-2]}"; do
    value=@{line%%$'\t'*}
    choices+=("@{value//:/\\:}@{@{line#"$value"}/$'\t'/:}")
  done
  _describe tiderun choices
}
if [[ @{funcstack[1]} == _tiderun ]]; then _tiderun; else compdef _tiderun tiderun; fi
`;

const fish = String.raw`function __tiderun_complete
    set -l words (commandline -opc | string replace -r '^~/' $HOME/)
    set -l current (commandline -ct)
    set -l lines ($words[1] __complete $words[2..] "$current" 2>/dev/null </dev/null)
    if test "$lines[-1]" = :0
        __fish_complete_path "$current"
    else
        string match -v ':*' -- $lines
    end
end
complete -c tiderun -f -a '(__tiderun_complete)'
`;

/** The scripts above write `@{` for the shell's `${`, which a template literal would take for its own. */
const expanded = (script: string): string => script.replaceAll("@{", "${");

export const SCRIPTS: Record<Shell, string> = { bash: expanded(bash), zsh: expanded(zsh), fish };
