// Keeps a menu's choices in step with the cluster.

/** Each choice is a value and its text. The chosen one stays, so a refresh never changes what is shown. */
export function offer(menu, choices) {
  const chosen = menu.selectedOptions[0];
  const kept = choices.some(([value]) => value === chosen.value) ? [] : [[chosen.value, chosen.text]];
  const wanted = [...choices, ...kept];
  if (JSON.stringify(wanted) === JSON.stringify([...menu.options].map(({ value, text }) => [value, text]))) return;
  menu.replaceChildren(...wanted.map(([value, text]) => new Option(text, value, false, value === chosen.value)));
}

/** Adds the choice if it is not on offer yet. */
export function choose(menu, value) {
  if (![...menu.options].some((option) => option.value === value)) menu.add(new Option(value, value));
  menu.value = value;
}
