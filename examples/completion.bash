# Bash completion for tracyd. It asks the program for its commands, flags, tools and arguments.

# Prints what can follow the words before the cursor. Nothing means a file name.
_tracyd_candidates() {
    local program=$1 current=$2 command=${COMP_WORDS[1]} tool=
    if ((COMP_CWORD == 1)) && [[ $current == -* ]]; then
        printf '%s\n' --help --version
    elif ((COMP_CWORD == 1)) || [[ $command == help && $current != -* ]]; then
        "$program" --help | sed -n 's/^  \([a-z]*\) .*/\1/p'
    elif [[ $current == -* ]]; then
        "$program" help "$command" | sed -n 's/^  \(-., \)\{0,1\}\(--[a-z-]*\).*/\2/p'
    elif [[ $command == call || $command == tools ]]; then
        local tools word previous=${COMP_WORDS[COMP_CWORD - 1]}
        tools=$("$program" tools | cut -d ' ' -f 1)
        for word in "${COMP_WORDS[@]:2:COMP_CWORD-2}"; do
            if [[ -z $tool ]] && grep -qxF -- "$word" <<<"$tools"; then tool=$word; fi
        done
        if [[ $previous == --*-dir || $previous == --*-file ]]; then
            return
        elif [[ -z $tool ]]; then
            echo "$tools"
        elif [[ $command == call && $previous != = && ${COMP_WORDS[COMP_CWORD]} != = ]]; then
            "$program" tools "$tool" | sed -n 's/^  \([a-z0-9_]*=\) .*/\1/p'
        fi
    fi
}

_tracyd() {
    local candidates
    candidates=$(_tracyd_candidates "${1/#\~\//$HOME/}" "$2" 2>/dev/null)
    mapfile -t COMPREPLY < <(compgen -W "$candidates" -- "$2")
    if [[ ${COMPREPLY[0]:-} == *= ]]; then compopt -o nospace 2>/dev/null || true; fi
}

complete -o default -F _tracyd tracyd
