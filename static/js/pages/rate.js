// Rating one item after another. The next one loads while this one plays.
import { installCommands } from "../lib/commands.js";
import { poll } from "../lib/polling.js";
import { loadPage, post } from "../lib/server.js";
import { Clock } from "../player/clock.js";
import { installTransport } from "../player/transport.js";
import { explainTrouble } from "../player/trouble.js";
import { askName, attempt } from "../review/writing.js";

const GUARD_MS = 300; // so that a double tap does not answer an item unseen
const RETRY_MS = 1000;

let turn = document.getElementById("turn");
let clock;
let ahead;
let queue = Promise.resolve();
let queued = 0;
let isLeaving = false;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const listQuestions = () => [...turn.querySelectorAll(".question")];
const chosenIn = (question) => question.querySelector("[aria-pressed=true]");

// Its videos start loading here.
async function loadTurn(parameters) {
  const page = await loadPage(`${turn.dataset.page}?${new URLSearchParams(parameters)}`);
  if (!page.getElementById("turn")) throw new Error("This browser has forgotten your name. Reload the page.");
  return document.importNode(page.getElementById("turn"), true);
}

async function show(next) {
  clock?.pause();
  const videos = [...next.querySelectorAll("video")];
  if (next !== turn) {
    turn.querySelectorAll("video").forEach(release);
    turn.replaceWith(next);
    scrollTo(0, 0);
  }
  [turn, clock, ahead] = [next, null, null];
  const commands = { previousQuestion: pointBack, previousItem: goBack, nextItem: () => isLeavable() && navigate(goOn), answer: press, unsure: press };
  installCommands(commands);
  point(listQuestions()[0]);
  if (!videos.length) return;

  const views = await Promise.all(videos.map(measure));
  if (turn !== next) return;
  ahead = loadTurn({ after: turn.dataset.item }).catch(() => null);
  if (views.every(Boolean)) installCommands({ ...commands, ...play(videos, align(views)) });
  await sleep(GUARD_MS);
  next.querySelector("fieldset").disabled = "closed" in next.querySelector("fieldset").dataset;
}

// A browser has few connections and decoders, and would hold them until it collects the element.
function release(video) {
  video.removeAttribute("src");
  video.load();
}

// Its view, or null if it cannot be played. The page does not say how long an episode is.
async function measure(video) {
  if (!video.error && video.readyState < HTMLMediaElement.HAVE_METADATA) {
    await new Promise((resolve) => (video.onloadedmetadata = video.onerror = resolve));
  }
  explainTrouble(video); // also later, or a stream that broke would pass for an agent that froze
  if (video.error) return null;
  const pace = JSON.parse(video.dataset.pace);
  return { ...pace, frames: Math.max(Math.round(video.duration * pace.fps), 1) };
}

// Where steps cannot be compared, as between two cameras, the fastest video's frames stand for them.
function align(views) {
  const fastest = Math.max(...views.map((view) => view.fps));
  return views.map((view) => {
    const { first_step, stride } = "sharesSteps" in turn.dataset ? view : { first_step: 0, stride: fastest / view.fps };
    return { ...view, first_step, stride, last_step: first_step + Math.round((view.frames - 1) * stride) };
  });
}

// Returns the player's commands. The pace is the same whichever video is on the left.
function play(videos, views) {
  const first = Math.min(...views.map((view) => view.first_step));
  const last = Math.max(...views.map((view) => view.last_step));
  const fps = Math.min(...views.map((view) => view.fps * view.stride));
  clock = new Clock(null, { fps, stride: 1, first_step: first, last_step: last });
  videos.forEach((video, at) => clock.addVideo(video, views[at]));
  turn.querySelector("#scrubber").max = clock.lastFrame;
  const commands = installTransport(clock, turn.querySelector("#player"));
  clock.begin();
  return commands;
}

// Keys answer this question.
function point(question) {
  for (const each of listQuestions()) each.ariaCurrent = each === question ? "step" : null;
}

function pointBack() {
  const before = turn.querySelector(".question[aria-current]")?.previousElementSibling;
  if (before) point(before);
  else goBack();
}

function press({ key, repeat }) {
  if (!repeat) turn.querySelector(`[aria-current] [data-key="${key}"]`)?.click();
}

function choose(button) {
  const [questions, question] = [listQuestions(), button.closest(".question")];
  for (const each of question.querySelectorAll("button")) each.ariaPressed = each === button;
  const open = questions.find((each) => !chosenIn(each));
  // Of an earlier answer, one may want to change the later questions too.
  const next = "answered" in turn.dataset ? questions[questions.indexOf(question) + 1] : open;
  point(next ?? question);
  next?.scrollIntoView({ block: "nearest" });
  if (open) return;
  const answers = Object.fromEntries(questions.map((each) => [each.dataset.name, JSON.parse(chosenIn(each).dataset.option)]));
  if (next) enqueue(() => save(answers));
  else navigate(() => save(answers).then(goOn));
}

// A server that is restarting takes it later, and counts it once however often it arrives.
async function save(answers) {
  const [{ item, rater, answers: address }, problem] = [turn.dataset, turn.querySelector(".problem")];
  while (true) {
    try {
      await post(address, { item, rater, answers });
      return void (problem.hidden = true);
    } catch (error) {
      if (error.status < 500) throw error;
      Object.assign(problem, { textContent: `Your answer is not saved yet. ${error.message} This page keeps trying.`, hidden: false });
      await sleep(RETRY_MS);
    }
  }
}

// What was loaded ahead serves only if its videos are whole.
async function goOn() {
  const [loaded, after] = [await ahead, turn.dataset.item];
  const videos = [...(loaded?.querySelectorAll("video") ?? [])];
  turn.toggleAttribute("data-answered", true);
  show(videos.length && !videos.some((video) => video.error) ? loaded : await loadTurn({ after }));
}

function goBack() {
  const { previous } = turn.dataset;
  if (previous) navigate(async () => void show(await loadTurn({ item: previous })));
}

function isLeavable() {
  return turn.dataset.item && ("answered" in turn.dataset || !turn.querySelector("video, .icon-busy"));
}

// One thing after another, so that keys need not wait for the server.
function enqueue(act) {
  queued += 1;
  return (queue = queue.then(() => attempt(turn, act)).then(() => (queued -= 1)));
}

async function navigate(act) {
  if (isLeaving) return;
  isLeaving = true;
  await enqueue(act);
  isLeaving = false;
}

// Another item may be filmed sooner than the one that waits.
async function checkFilming() {
  const waiting = turn;
  if (!("filming" in waiting.dataset)) return;
  const next = await loadTurn("answered" in waiting.dataset ? { item: waiting.dataset.item } : {});
  if (turn === waiting && next.textContent !== waiting.textContent) show(next);
}

async function introduce() {
  if (await askName()) location.reload();
}

document.addEventListener("click", ({ target }) => target.id === "introduce" && introduce());
if (turn) {
  document.addEventListener("click", ({ target, detail }) => {
    const button = target.closest("[data-option]");
    if (!button || isLeaving) return;
    if (detail) button.blur(); // or Space would press it again
    choose(button);
  });
  addEventListener("beforeunload", (event) => queued && event.preventDefault());
  poll(checkFilming, 250);
  show(turn);
} else {
  introduce();
}
