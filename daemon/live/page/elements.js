// Makes the page's elements. Strings go in as text, never as markup.

export function find(id) {
  return document.getElementById(id);
}

export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children.filter((child) => child !== undefined));
  return element;
}

// What has not changed stays, and with it any selection in it.
export function show(parent, children) {
  children.forEach((child, index) => {
    const present = parent.children[index];
    if (!present) parent.append(child);
    else if (!present.isEqualNode(child)) present.replaceWith(child);
  });
  while (parent.children.length > children.length) parent.lastElementChild.remove();
}

export function isOn(id) {
  return find(id).getAttribute("aria-pressed") === "true";
}

export function setOn(id, isPressed) {
  find(id).setAttribute("aria-pressed", Boolean(isPressed));
}
