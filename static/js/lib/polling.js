// Asks often at first, then ever more rarely, and not at all while the tab is hidden.

const SLOWEST_MS = 2000;

// Returns a function that checks at once and starts over at the fastest pace.
export function poll(check, fastestMs) {
  let round = 0;
  const run = async (isAtOnce) => {
    const [own, start] = [++round, performance.now()];
    const pause = () => sleep(pace(performance.now() - start, fastestMs));
    if (!isAtOnce) await pause();
    while (own === round) {
      // A server that is restarting answers the next time.
      if (!document.hidden) await check().catch(() => {});
      await pause();
    }
  };
  run(false);
  return () => void run(true);
}

// The pause adds at most a twentieth to a long wait.
function pace(waitedMs, fastestMs) {
  return Math.min(Math.max(waitedMs / 20, fastestMs), SLOWEST_MS);
}

function sleep(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}
