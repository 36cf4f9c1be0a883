const data = JSON.parse(document.getElementById("data").textContent);
const find = (selector, within = document) => within.querySelector(selector);
const STATES = { open: "", edited: "edited, not accepted", accepted: "accepted", skipped: "skipped" };
const buttons = new Set();
let current = 0;
let unsaved = false;
let remembers = true;

function notify(text) {
  Object.assign(find("#notice"), { textContent: text, hidden: !text });
}

// Each line is stored by itself, so that two tabs do not undo each other's work.
const keyOf = (index) => `review ${data.id} ${index}`;

function recall(index) {
  try {
    return JSON.parse(localStorage.getItem(keyOf(index)));
  } catch {
    return null;
  }
}

function change(index, text, state) {
  Object.assign(lines[index], { text, state });
  try {
    localStorage.setItem(keyOf(index), JSON.stringify({ text, state }));
  } catch {
    remembers = false;
    notify("This browser does not keep your edits. Save before you close the tab.");
  }
  unsaved = true;
  draw(lines[index]);
  count();
}

function draw({ section, field, text, state, doubtful }) {
  if (field.value !== text) field.value = text;
  section.dataset.state = state;
  find(".state", section).textContent = STATES[state];
  const parts = text.split(/(\s+)/).map((word) =>
    state !== "accepted" && doubtful.includes(word)
      ? Object.assign(document.createElement("mark"), { textContent: word })
      : word);
  find(".marks", section).replaceChildren(...parts);
  for (const character of state === "accepted" ? text : "") if (character > "~") addButton(character);
}

function count() {
  const [accepted, skipped] = ["accepted", "skipped"].map((state) => lines.filter((line) => line.state === state).length);
  Object.assign(find("progress"), { max: lines.length, value: accepted + skipped });
  find("#count").textContent = `${accepted} accepted, ${skipped} skipped, ${lines.length - accepted - skipped} to go`;
}

function addButton(character) {
  if (buttons.has(character) || /\s/.test(character)) return;
  buttons.add(character);
  const shown = /\p{M}/u.test(character) ? `◌${character}` : character;
  const button = Object.assign(document.createElement("button"), { textContent: shown, tabIndex: -1 });
  button.addEventListener("click", () => {
    lines[current].field.focus();
    document.execCommand("insertText", false, character); // the only way to insert that Ctrl+Z can undo
  });
  find("#characters").append(button);
}

function showPage({ sheet, box }) {
  const picture = data.sheets[sheet];
  find("#sheet").hidden = !picture;
  if (!picture) return;
  const image = find("#sheet img");
  if (image.getAttribute("src") !== picture) image.src = picture;
  const [left, top, width, height] = box.map((edge) => `${edge}%`);
  Object.assign(find("#box").style, { left, top, width, height });
  image.decode().then(() => find("#box").scrollIntoView({ block: "nearest" }), () => {});
}

function go(index) {
  lines[index]?.field.focus({ preventScroll: true });
  lines[index]?.section.scrollIntoView({ block: "center" });
}

const isOpen = (line) => line.state === "open" || line.state === "edited";

function goOn() {
  const later = lines.findIndex((line, index) => index > current && isOpen(line));
  const next = later < 0 ? lines.findIndex(isOpen) : later;
  if (next < 0) notify("That was the last line. Press Save.");
  go(next);
}

// A second press brings back what was there before.
function takeSuggestion(index) {
  const line = lines[index];
  if (!line.suggestion) return;
  const taken = line.text === line.suggestion;
  line.before = taken ? line.before ?? data.lines[index].text : line.text;
  change(index, taken ? line.before : line.suggestion, "edited");
  line.field.focus();
}

function save() {
  const rows = lines
    .filter((line) => line.state === "accepted")
    .map(({ name, fragment, page, text, image }) => `${JSON.stringify({ name: name + fragment, text, page, image })}\n`);
  if (!rows.length) return notify("No line has been accepted yet. Enter accepts a line.");
  const href = URL.createObjectURL(new Blob(rows, { type: "application/jsonl" }));
  Object.assign(document.createElement("a"), { href, download: data.file }).click();
  unsaved = false;
  const edited = lines.filter((line) => line.state === "edited").length;
  const rest = edited ? ` Edited but not accepted, and so left out: ${edited}.` : "";
  notify(`Accepted lines saved: ${rows.length}.${rest} Move ${data.file} to where this page was made. Next: ${data.command}`);
}

function onKey(event, index) {
  const { text } = lines[index];
  const actions = {
    Enter: () => (change(index, text.trim(), text.trim() ? "accepted" : "skipped"), goOn()),
    Escape: () => (change(index, text, "skipped"), goOn()),
    ArrowUp: () => go(index - 1),
    ArrowDown: () => go(index + 1),
    F2: () => takeSuggestion(index),
  };
  if (event.isComposing || !Object.hasOwn(actions, event.key)) return;
  event.preventDefault();
  // A key that is held down must not accept lines that nobody has seen.
  if (!event.repeat || event.key.startsWith("Arrow")) actions[event.key]();
}

function build(given, index) {
  const section = find("template").content.firstElementChild.cloneNode(true);
  const field = find("textarea", section);
  find(".name", section).textContent = given.name;
  Object.assign(find("img", section), { src: given.image, width: Math.round(80 * given.aspect) });
  find("img", section).style.aspectRatio = given.aspect;
  find(".suggestion", section).hidden = !given.suggestion;
  find(".suggestion bdi", section).textContent = given.suggestion;
  find(".suggestion", section).addEventListener("click", () => takeSuggestion(index));
  field.addEventListener("input", () => change(index, field.value.replace(/[\r\n\t]+/g, " "), "edited"));
  field.addEventListener("keydown", (event) => onKey(event, index));
  field.addEventListener("focus", () => showPage(lines[(current = index)]));
  return { ...given, section, field, state: "open", ...recall(index) };
}

const lines = data.lines.map(build);
data.buttons.forEach(addButton);
lines.forEach(draw);
find("main").append(...lines.map((line) => line.section));
find("aside").hidden = !data.sheets.some(Boolean);
count();
go(Math.max(lines.findIndex(isOpen), 0));

find("#save").addEventListener("click", save);
find("#sheet").addEventListener("click", () => (find("aside").classList.toggle("large"), go(current)));
addEventListener("keydown", (event) => {
  if ((event.ctrlKey || event.metaKey) && event.key.toLowerCase() === "s") {
    event.preventDefault();
    save();
  }
});
addEventListener("storage", ({ key }) => {
  const index = lines.findIndex((_, index) => keyOf(index) === key);
  if (index < 0) return;
  draw(Object.assign(lines[index], recall(index)));
  count();
});
addEventListener("beforeunload", (event) => {
  if (unsaved && !remembers) event.preventDefault();
});
