#!/bin/bash
# Completion for Reprise's commands. Options come from their --help, and parameters from ompi_info.

_reprise() {
    local command=$1 word=$2 previous=$3 choices
    if [[ $previous == @(-mca|--mca) ]]; then
        choices=$(ompi_info --param all all --parsable | cut -d: -f2 | uniq)
    elif [[ $word == -* ]]; then
        choices=$("$command" --help | grep -oE -- '--[a-z][a-z-]+' | sort -u)
    elif [[ ${command##*/} == ompi-@(checkpoint|migrate|ps) && $previous != @(--list|--off|--onto|--ranks) ]]; then
        choices=$(ompi-ps --parseable | awk -F: '$1 == "mpirun" { print $2 }')
    fi
    mapfile -t COMPREPLY < <(compgen -W "${choices-}" -- "$word")
}

complete -o default -F _reprise mpirun mpiexec ompi-checkpoint ompi-restart ompi-migrate ompi-ps ompi_info reprise-check
