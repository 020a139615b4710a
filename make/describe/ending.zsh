
# Completes COMMAND and its arguments. To zsh, a dash is a command too.
_prof_program() {
	if [[ $words[1] == -- ]] && (( CURRENT > 1 )); then
		shift words
		(( CURRENT-- ))
	fi
	[[ $words[1] != -* ]] && _normal
}

if [[ $PREFIX != (-*|*/*) && ($CURRENT == 2 || $words[CURRENT-1] == help) ]]; then
	_describe subcommand subcommands
	return
fi
if _prof_load $words[2]; then
	shift words
	(( CURRENT-- ))
else
	_prof_load record
	(( CURRENT > 2 )) || specs+=('--version[Show the version]')
fi
_arguments -s -S : $specs
