# A job whose rank 2 crashes while the others wait.
rm heat
cat > heat <<'END'
#!/bin/sh
ulimit -c 0
[ "$SPINDLE_JOB_RANK" != 2 ] || kill -SEGV $$
exec sleep 60
END
chmod +x heat
spindle run -n 4 ./heat
