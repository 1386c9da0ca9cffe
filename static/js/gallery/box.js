// The filter box: it completes names, selects a mistake, and edits an expression's chip.
import { load } from "../lib/server.js";

const MOST_OFFERED = 50;
const WORD = /(?:`[^`]*|[\p{L}_][\p{L}\p{N}_./[\]]*)?$/u;
const QUOTED = /"[^"]*"|`[^`]*`|“[^”]*”/g;
const AGGREGATE = /^(ever|always|count|first|min|max|mean|sum|start|last)\s*\($/i;

const box = document.getElementById("where");
const list = document.getElementById("names");
let asking = null;
let names = null;

export function installBox() {
  box.addEventListener("focus", ask);
  box.addEventListener("input", ({ isComposing }) => isComposing || offer());
  box.addEventListener("keydown", press);
  for (const type of ["blur", "pointerdown"]) box.addEventListener(type, () => show([]));
  list.addEventListener("mousedown", (event) => event.preventDefault()); // the box keeps the focus
  list.addEventListener("click", ({ target }) => target.closest("li") && complete(target.closest("li")));
  document.addEventListener("click", ({ target }) => target.matches("[data-edit]") && edit(target));
  addEventListener("pageshow", ({ persisted }) => persisted && document.querySelector(".editing") && edit(null));
  selectMistake();
}

function selectMistake() {
  const [before, fault] = [...(document.getElementById("place")?.children ?? [])].map((e) => e.textContent.length);
  if (fault !== undefined && box.value === box.defaultValue) box.setSelectionRange(before, before + fault);
}

// The box's text then stands for that chip's condition. Without a button, all is as it was.
function edit(button) {
  for (const each of document.querySelectorAll("[data-edit]")) each.parentElement.classList.toggle("editing", each === button);
  for (const carried of box.form.querySelectorAll("[type=hidden][name=where]")) {
    carried.disabled = carried.value === button?.dataset.edit;
  }
  box.value = button?.textContent ?? box.defaultValue;
  if (button) box.focus();
}

function ask() {
  asking ??= load(box.dataset.names)
    .then(async (response) => (names = await response.json()))
    .catch(() => (asking = null)); // the box works without them
  return asking;
}

// With `isAsked`, also before a name's first letter.
async function offer(isAsked = false) {
  if (!names) await ask();
  if (!names || document.activeElement !== box) return;
  const { word, place } = readCaret();
  const wanted = word.replace("`", "").toLowerCase();
  const all = Object.entries(names[place] ?? {}).flatMap(([kind, own]) => own.map((name) => ({ name, kind })));
  const at = ({ name }) => name.replace("`", "").toLowerCase().indexOf(wanted);
  const found = [...all.filter((each) => at(each) === 0), ...all.filter((each) => at(each) > 0 && wanted.length > 1)];
  const isWanted = isAsked || (word && !/^(and|or|not)$/.test(word)) || box.value.slice(0, box.selectionStart).endsWith("(");
  const exact = found.filter(({ name }) => name === word);
  show(isWanted && found.length > exact.length ? [...new Set([...exact, ...found])].slice(0, MOST_OFFERED) : []);
}

// The word that is being typed, and whose names belong there. A text or a number takes none.
function readCaret() {
  const text = box.value.slice(0, box.selectionStart).replace(QUOTED, "0");
  let [word] = WORD.exec(text);
  const isName = ({ inside }) => Object.values(inside).flat().some((name) => name.startsWith(word));
  if (!isName(names)) word = word.slice(word.lastIndexOf("/") + 1); // a division
  const before = text.slice(0, text.length - word.length);
  const open = [];
  for (const [bracket] of before.matchAll(/\w*\s*\(|\)/g)) {
    if (bracket === ")") open.pop();
    else open.push(bracket);
  }
  const isInside = open.some((each) => AGGREGATE.test(each));
  const isValue = /["“]|[\d.]$/.test(before) || (!isInside && /(?<![<>])=\s*$/.test(before));
  return { word, place: isValue ? null : isInside ? "inside" : "outside" };
}

function show(offered) {
  const option = ({ name, kind }, at) => {
    const item = Object.assign(document.createElement("li"), { id: `name-${at}`, role: "option" });
    item.dataset.name = name;
    item.append(name, " ", Object.assign(document.createElement("small"), { textContent: kind }));
    return item;
  };
  list.replaceChildren(...offered.map(option));
  list.hidden = !offered.length;
  box.ariaExpanded = String(!list.hidden);
  box.removeAttribute("aria-activedescendant");
}

// Enter sends the form unless the arrows have chosen a name. Tab takes the first one too.
function press(event) {
  if (event.isComposing) return;
  const chosen = list.querySelector("[aria-selected]");
  const taken = { Enter: chosen, Tab: !event.shiftKey && (chosen ?? list.firstChild) }[event.key];
  if (taken) complete(taken);
  else if (event.key === "ArrowDown" && list.hidden) offer(true);
  else if (event.key === "ArrowDown") choose(chosen?.nextSibling ?? list.firstChild);
  else if (event.key === "ArrowUp" && !list.hidden) choose(chosen?.previousSibling ?? list.lastChild);
  else if (event.key === "Escape" && list.hidden && document.querySelector(".editing")) edit(null);
  else return void (["Escape", "ArrowLeft", "ArrowRight", "Home", "End"].includes(event.key) && show([]));
  event.preventDefault();
}

function choose(option) {
  for (const each of list.children) each.ariaSelected = each === option ? "true" : null;
  box.setAttribute("aria-activedescendant", option.id);
  option.scrollIntoView({ block: "nearest" });
}

// It takes the place of the whole word, also of what follows the caret.
function complete({ dataset: { name } }) {
  const start = box.selectionStart - readCaret().word.length;
  const [rest] = (name.endsWith("(") ? /^\w*\(?/ : /^\w*/).exec(box.value.slice(box.selectionEnd));
  box.setRangeText(name, start, box.selectionEnd + rest.length, "end");
  show([]);
  if (name.endsWith("(")) offer();
}
