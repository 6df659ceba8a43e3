// Changes an element's children to match new ones, in place, so that focus and scroll positions survive.

let pinned = null;

/** Keeps this element in the page as if it had the focus, which is to return to it. */
export function pin(target) {
  pinned = target;
}

const isInUse = (node) => node.contains(document.activeElement) || node.contains(pinned);
const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? node.hash ?? ""}`;

export function patchChildren(parent, wanted) {
  const before = [...parent.childNodes];
  const unmatched = Map.groupBy(before, identity);
  const children = wanted.map((node) => patchNode(unmatched.get(identity(node))?.shift(), node));
  for (const node of [...unmatched.values()].flat()) {
    if (isInUse(node)) children.splice(before.indexOf(node), 0, reduceToWhatIsInUse(node));
    else node.remove();
  }
  arrange(parent, children);
}

function patchNode(node, wanted) {
  if (!node) return wanted;
  if (node.isEqualNode(wanted)) return node;
  if (node instanceof Text) return Object.assign(node, { data: wanted.data });
  for (const name of node.getAttributeNames()) if (!wanted.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of wanted.attributes) {
    // The Content-Security-Policy refuses a style as an attribute.
    if (name === "style") node.style.cssText = value;
    else if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  patchChildren(node, [...wanted.childNodes]);
  return node;
}

/** The row or link that has the focus stays, marked, until a refresh finds the focus elsewhere. */
function reduceToWhatIsInUse(node) {
  if (node.matches("tr, a, button")) node.classList.add("unlisted");
  else patchChildren(node, []);
  return node;
}

/** Moving an element takes its focus away, so the others move around it. */
function arrange(parent, children) {
  let next = null;
  for (const child of children.toReversed()) {
    const isInPlace = child.parentNode === parent && (child.nextSibling === next || child.contains(document.activeElement));
    if (!isInPlace) parent.insertBefore(child, next);
    next = child;
  }
}
