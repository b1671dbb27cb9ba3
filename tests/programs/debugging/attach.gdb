# Does what a parallel debugger does with mpiexec, and attaches to rank 1.
set language c
starti
set *(int *)&MPIR_being_debugged = 1
break *MPIR_Breakpoint
continue
printf "state %d, starter at %d\n", *(int *)&MPIR_debug_state, &MPIR_i_am_starter != 0
set $table = *(char ***)&MPIR_proctable
set $rank = 0
while $rank < *(int *)&MPIR_proctable_size
    set $entry = $table + 3 * $rank
    printf "rank %d is %d on %s, running %s\n", $rank, *(int *)($entry + 2), $entry[0], $entry[1]
    set $rank = $rank + 1
end
eval "shell gdb -nx -batch -p %d -ex 'set language c' -ex 'set var set_by_debugger = 42'", *(int *)($table + 5)
continue
