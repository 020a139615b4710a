// Spends 60, 30 and 10% of each 2.5 seconds in three functions, as split.c does, and never ends.
let result = 1;

function burn(milliseconds) {
  for (const end = Date.now() + milliseconds; Date.now() < end;) {
    for (let i = 0; i < 1e6; i++)
      result = (Math.imul(result, 31) + i) | 0;
  }
}

function sixty() { burn(1500); }
function thirty() { burn(750); }
function ten() { burn(250); }

function main() {
  for (;;) {
    sixty();
    thirty();
    ten();
  }
}

main();
