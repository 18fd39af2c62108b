// Dialogs, and the notes that say what an action did.

import { fill, h } from "./dom.js";
import { button, field, input } from "./parts.js";

export const toasts = h("div.toasts", { role: "status" });

export function toast(text) {
  const note = toasts.appendChild(h("p", text));
  setTimeout(() => note.remove(), 6000);
}

function open(title, content, wide) {
  const dialog = h(`dialog.${wide ? "wide" : ""}`, { "aria-label": title, onclose: () => dialog.remove() }, content);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

/** Shows something to read. */
export function show(title, content, ...actions) {
  const close = Object.assign(button("Close", () => dialog.close()), { autofocus: true });
  const dialog = open(title, h("div.stack", h("h2", title), content, h("footer.row", actions, close)), true);
}

/** A form whose action gets the values by name. If it throws, the form says why and keeps them. */
export function form(content, buttons, action) {
  const problem = h("p.notice.bad", { role: "alert", hidden: true });
  const element = h("form.stack", { onsubmit }, content, problem, h("footer.row", buttons));
  let busy = false;
  async function onsubmit(event) {
    event.preventDefault();
    if (busy) return;
    busy = problem.hidden = true;
    element.ariaBusy = "true";
    try {
      await action(Object.fromEntries(new FormData(element)));
    } catch (error) {
      fill(problem, error.message).hidden = false;
      if (!element.isConnected) toast(`Failed: ${error.message}`); // closed while it was waiting
    }
    busy = false;
    element.ariaBusy = null;
  }
  return element;
}

/** Asks before it acts. What the action returns is shown once the dialog has closed. */
export function ask({ title, verb, danger, wide, tools }, content, action) {
  const submit = h(`button.primary.${danger ? "danger" : ""}`, verb);
  const cancel = button("Cancel", () => dialog.close());
  const dialog = open(title, form([h("h2", title), content], [tools, cancel, submit], async (values) => {
    const outcome = await action(values);
    dialog.close();
    toast(outcome);
  }), wide);
  return submit;
}

/** Asks for the name to be typed, before something is lost for good. */
export function askToDelete(kind, name, consequence, action) {
  const typed = input("name", { oninput: () => { submit.disabled = typed.value !== name; } });
  const submit = ask({ title: `Delete the ${kind} ${name}?`, verb: `Delete ${kind}`, danger: true },
    [h("p", consequence), field("Type its name to confirm", typed)],
    async () => {
      await action();
      return `Deleted ${name}.`;
    });
  submit.disabled = true;
}
