
# Adds what compgen finds for the word under the cursor.
_prof_offer() {
	mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "$current")
}

_prof_offer_paths() {
	compopt -o filenames 2>/dev/null
	_prof_offer "$1"
}

_prof_offer_value() {
	local pids
	case $1 in
	file) _prof_offer_paths -f ;;
	directory) _prof_offer_paths -d ;;
	choice*) _prof_offer -W "${1#choice }" ;;
	pid)
		pids=(/proc/[0-9]*)
		_prof_offer -W "${pids[*]#/proc/}"
		;;
	esac
}

_prof() {
	local -A options
	local takes_program value='' current=${COMP_WORDS[COMP_CWORD]}
	local previous=${COMP_WORDS[COMP_CWORD - 1]}

	COMPREPLY=()
	if ((COMP_CWORD == 1)) || ! _prof_load "${COMP_WORDS[1]}"; then
		_prof_load record
	fi
	# bash makes three words of --option=value.
	if [[ $current == = ]]; then
		current=
	elif [[ $previous == = ]]; then
		previous=${COMP_WORDS[COMP_CWORD - 2]}
	fi
	if [[ $previous == -* ]]; then
		value=${options[$previous]-}
	fi

	if [[ $current == -* ]]; then
		_prof_offer -W "${!options[*]}"
		((COMP_CWORD > 1)) || _prof_offer -W --version
	elif [[ $value ]]; then
		_prof_offer_value "$value"
	elif [[ $current != */* && ($COMP_CWORD == 1 || $previous == help) ]]; then
		_prof_offer -W "${_prof_subcommands[*]}"
	else
		_prof_offer_paths -f
		[[ ! $takes_program || ! $current ]] || _prof_offer -c
	fi
	return 0
}

complete -F _prof prof
