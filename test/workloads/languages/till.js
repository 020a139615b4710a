// Runs orders such as "checkout 0.5": a function's name, and seconds of CPU time. Who calls whom is
// plain from the source. Where that is not enough, it appends "0 START END CALLS" to "spans".
const fs = require("node:fs");
const vm = require("node:vm");
const { Worker, isMainThread } = require("node:worker_threads");

const DEPTH = Number(process.env.DEPTH || 150);
const spans = [];
const kept = new Array(1 << 16).fill(null);
let sum = 1;
let random = 1;
let made = 0;

function draw() {
  random = random * 48271 % 2147483647;
  return random;
}

class Till {
  scan(turns) {
    let x = sum;
    for (let turn = 0; turn < turns; turn++) {
      x = Math.imul(x, x) + turn | 0;
    }
    return x;
  }
}

function price(turns) {
  let x = sum;
  for (let turn = 0; turn < turns; turn++) {
    x = Math.imul(x, x) + turn | 0;
  }
  return x;
}

const pack = (turns) => {
  let x = sum;
  for (let turn = 0; turn < turns; turn++) {
    x = Math.imul(x, x) + turn | 0;
  }
  return x;
};

const till = new Till();

function checkout() {
  const tenth = draw() % 10;
  if (tenth < 5) {
    sum = till.scan(20000);
  } else if (tenth < 8) {
    sum = price(20000);
  } else {
    sum = pack(20000);
  }
}

function apple(count) {
  return count < 2 ? 1 : apple(count - 1) + apple(count - 2);
}

function bread(count) {
  return `${count}:${sum & 7}`.length;
}

function cheese(count) {
  return count & 1 ? bread(count) : apple(count);
}

// Much of its time is in prologues, epilogues and built-in functions.
function hurry() {
  for (let turn = 0; turn < 3000; turn++) {
    sum = sum + [apple, bread, cheese][turn % 3](turn % 5) | 0;
  }
}

function descend(depth = DEPTH) {
  if (depth > 1) {
    descend(depth - 1);
  } else {
    checkout();
  }
}

function größe() {
  sum = 价格(20000) + 1 | 0;
}

function 价格(turns) {
  return price(turns) + 1 | 0;
}

function calledBack(key, value) {
  return price(2000) + value;
}

// Through C++, a built-in function and a regular expression.
function cross() {
  JSON.parse("[1, 2, 3, 4]", calledBack);
  [1, 2, 3, 4].map(calledBack);
  sum += /^(a|aa)*b/.test("aaaaaaaaaaaaaaac");
}

function timed(name, work) {
  const start = process.hrtime.bigint();
  work();
  spans.push(`0 ${start} ${process.hrtime.bigint()} ${name}`);
}

function churn(turns) {
  for (let turn = 0; turn < turns; turn++) {
    kept[turn & 255] = [turn, sum];
  }
}

// Each closure is new, and some live on until they are old.
function allocate() {
  const closures = [
    ["first", function first() { churn(20000); }],
    ["second", function second() { churn(20000); }],
    ["third", function third() { churn(20000); }],
  ];
  for (let turn = 0; turn < 300; turn++) {
    kept[draw() % kept.length] = closures[turn % 3][1];
    kept[draw() % kept.length] = function idle() { return turn; };
  }
  timed(...closures[draw() % 3]);
}

// Each function lives for some milliseconds, and the next takes its addresses.
function make() {
  const name = `Made${100000 + ++made}`;
  const source = `${"\n".repeat(made % 7)}(function ${name}(turns) {
    let x = turns; for (let turn = 0; turn < turns; turn++) x = x * 31 + turn | 0; return x; })`;
  const copy = vm.runInThisContext(source, `${name}.js`);
  timed(name, function run() {
    for (const until = Date.now() + (made % 8 ? 4 : 60); Date.now() < until;) {
      sum = copy(2000);
    }
  });
  globalThis.gc?.();
}

function redeem(coupon) {
  return price(500) + coupon.worth;
}

// Each new shape has the callers deoptimised.
function deoptimise() {
  const coupon = { [`field${made++}`]: 0, worth: made % 2 ? 1 : 0.5 };
  for (let turn = 0; turn < 2000; turn++) {
    sum = redeem(coupon) | 0;
  }
}

function doze() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
}

function time(name) {
  const { user, system } = process.cpuUsage();
  return name === "doze" ? Date.now() / 1e3 : (user + system) / 1e6;
}

function obey(name, seconds) {
  const works = {
    checkout, hurry, descend, lambda: größe, cross, allocate, make, deoptimise, doze,
  };
  for (const until = time(name) + Number(seconds); time(name) < until;) {
    for (let turn = 0; turn < (name === "doze" ? 1 : 8); turn++) {
      works[name]();
    }
  }
  if (spans.length) {
    fs.appendFileSync("spans", `${spans.splice(0).join("\n")}\n`);
  }
}

async function serve() {
  console.log("ready");
  for await (const order of require("node:readline").createInterface({ input: process.stdin })) {
    const [name, seconds] = order.split(" ");
    if (name === "take_turns") {
      const worker = new Worker(__filename, { argv: ["checkout", seconds] });
      await new Promise((done) => worker.on("exit", done));
    } else {
      obey(name, seconds);
    }
    console.log("ready");
  }
}

if (process.argv.length > 2 || !isMainThread) {
  obey(process.argv[2], process.argv[3]);
} else {
  serve();
}
