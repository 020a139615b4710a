// check_types.js TYPESCRIPT FILE: has the TypeScript compiler check the file and its libraries,
// again and again, for as many seconds as each line of input says.
const ts = require(process.argv[2]);

console.log("ready");
require("node:readline").createInterface({ input: process.stdin }).on("line", (seconds) => {
  for (const until = Date.now() + 1000 * seconds; Date.now() < until;) {
    const options = { allowJs: true, checkJs: true, noEmit: true, strict: true, types: [] };
    ts.getPreEmitDiagnostics(ts.createProgram([process.argv[3]], options));
  }
  console.log("ready");
});
