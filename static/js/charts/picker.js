// The dialog that chooses one chart's signals.
import { element } from "./element.js";

// `onChoice` gets the ticked names, unless the dialog is cancelled.
export function pickSignals(dialog, signals, chosen, onChoice) {
  const groups = [...Map.groupBy(signals, ({ group }) => group).values()];
  const box = ({ name }) => {
    const input = element("input", { type: "checkbox", value: name, checked: chosen.includes(name) });
    return element("label", {}, input, name);
  };
  const choices = dialog.querySelector(".choices");
  choices.replaceChildren(...groups.map((group) => element("div", {}, ...group.map(box))));
  dialog.querySelector("[value=remove]").hidden = !chosen.length;
  dialog.querySelector("form").onsubmit = ({ submitter }) => {
    const ticked = [...choices.querySelectorAll(":checked")].map(({ value }) => value);
    dialog.close();
    if (submitter.value !== "cancel") onChoice(submitter.value === "remove" ? [] : ticked);
  };
  dialog.showModal();
}
