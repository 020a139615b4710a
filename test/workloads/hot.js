// Spends its time in one compiled function, for as many milliseconds of CPU time as it is told.
function hotLoop(seed) {
  for (let i = 0; i < 1e6; i++)
    seed = (Math.imul(seed, 31) + i) | 0;
  return seed;
}

let result = 1;
while (process.cpuUsage().user < process.argv[2] * 1000)
  result = hotLoop(result);
