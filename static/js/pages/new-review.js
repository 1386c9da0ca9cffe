// The form that starts a review.
import { submitting, write } from "../review/writing.js";

const form = document.getElementById("starting");
const questions = document.getElementById("questions");
const { api, pages, source } = form.dataset;
const field = (question, name) => question.querySelector(`[name=${name}]`);

function addQuestion() {
  questions.append(document.getElementById("question").content.cloneNode(true));
  field(questions.lastElementChild, "text").focus();
  showFields();
}

// Those that each question's kind takes.
function showFields() {
  for (const label of questions.querySelectorAll("[data-kinds]")) {
    const { value: kind } = field(label.closest("li"), "kind");
    label.hidden = label.control.disabled = !label.dataset.kinds.split(" ").includes(kind);
  }
  document.getElementById("add").disabled = questions.children.length >= Number(questions.dataset.most);
}

function readQuestion(question) {
  const [text, kind, name, points, options] = ["text", "kind", "name", "points", "options"].map((each) => field(question, each));
  return {
    text: text.value,
    kind: kind.value,
    name: name.value.trim() || null,
    points: points.disabled ? null : points.valueAsNumber,
    options: options.disabled ? [] : options.value.split("\n").filter((line) => line.trim()),
  };
}

async function start({ title, question, size, raters, seed }) {
  const asked = questions ? { questions: [...questions.children].map(readQuestion) } : { question: question.value };
  const numbers = { size: size.valueAsNumber, raters: raters.valueAsNumber, seed: seed.valueAsNumber };
  const { id } = await write("POST", api, { ...JSON.parse(source), ...asked, ...numbers, title: title.value });
  location.assign(`${pages}/${id}`);
}

form.addEventListener("submit", submitting(form, start));
if (questions) {
  document.getElementById("add").addEventListener("click", addQuestion);
  questions.addEventListener("change", showFields);
  questions.addEventListener("click", ({ target }) => {
    target.closest("[data-remove]")?.closest("li").remove();
    showFields();
  });
  addQuestion();
}
