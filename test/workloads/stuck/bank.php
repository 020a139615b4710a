<?php

// It waits for a lock on a file that it holds itself.

function take_both($first, $second)
{
    flock($first, LOCK_EX);
    echo "ready\n";
    flock($second, LOCK_EX);
}

function transfer()
{
    take_both(fopen('accounts', 'c'), fopen('accounts', 'c'));
}

transfer();
