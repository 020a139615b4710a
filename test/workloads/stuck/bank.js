// It waits for a lock that it holds itself.
const fs = require("fs");

function take_both(lock) {
  Atomics.store(lock, 0, 1);
  fs.writeSync(1, "ready\n");
  Atomics.wait(lock, 0, 1);
}

function transfer() {
  take_both(new Int32Array(new SharedArrayBuffer(4)));
}

transfer();
