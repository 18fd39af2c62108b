// The only place that makes elements. A string given as a child is always a text node.

/** h("td.number", {title: "…"}, child, …). The attributes are optional; on* are listeners. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag), classes, children);
}

export function svg(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, children);
}

function build(element, classes, children) {
  element.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (!isShown(value)) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

const isShown = (value) => value !== undefined && value !== null && value !== false;

/** Replaces an element's children. Lists are flattened, and null and false are left out. */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (isShown(child)) element.append(child instanceof Node ? child : document.createTextNode(child));
  }
  return element;
}

/** Whether redrawing would undo a click or a selection, or remove what a dialog gives the focus back to. */
export function isInUse(element) {
  const selection = getSelection();
  return element.matches(":active") || document.querySelector("dialog") !== null || (!selection.isCollapsed && selection.containsNode(element, true));
}

const focusable = "a, button, input, select, textarea, [tabindex]";

/** Is fill for what changes under the reader's hands: it keeps the focus, and sideways scrolling. */
export function refill(element, ...children) {
  const place = [...element.querySelectorAll(focusable)].indexOf(document.activeElement);
  const scrolled = [...element.querySelectorAll(".scroll")].map((box) => box.scrollLeft);
  fill(element, children);
  element.querySelectorAll(".scroll").forEach((box, i) => { if (scrolled[i]) box.scrollLeft = scrolled[i]; });
  if (place >= 0) element.querySelectorAll(focusable)[place]?.focus({ preventScroll: true });
}
