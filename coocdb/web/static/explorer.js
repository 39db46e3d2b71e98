// Pages are links and forms, which the server renders. This adds what they cannot do alone:
// parts that come later, suggestions, and news of changes.

const POLL_MS = 1500;
const SLOW_MS = 700;
const element = (id) => document.getElementById(id);

export function showProgress({ description, done, total }) {
  const [label, bar] = element("progress").children;
  label.textContent = `${description}…`;
  if (total) bar.value = done / total;
  else bar.removeAttribute("value");
  element("progress").hidden = false;
}

async function fetched(address, signal) {
  const response = await fetch(address, { signal });
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

async function loadPanel(panel) {
  try {
    // The server has escaped all text in it.
    panel.outerHTML = await (await fetched(panel.dataset.source)).text();
  } catch (error) {
    const message = panel.querySelector("p");
    message.className = "notice failure";
    message.textContent = `This part could not be loaded: ${error.message}`;
    panel.removeAttribute("aria-busy");
  }
}

function suggestWords(input) {
  const list = element("suggestions");
  let request;
  let active = -1;

  function show(rows) {
    list.replaceChildren(...rows.map(({ word, frequency }, place) => {
      const [item, name, count] = ["li", "bdi", "small"].map((tag) => document.createElement(tag));
      Object.assign(item, { id: `suggestion-${place}`, role: "option" });
      name.textContent = item.dataset.word = word;
      count.textContent = frequency.toLocaleString("en");
      item.append(name, count);
      return item;
    }));
    list.hidden = !rows.length;
    input.ariaExpanded = String(!list.hidden);
    activate(-1);
  }

  function activate(place) {
    active = place;
    [...list.children].forEach((item, each) => (item.ariaSelected = String(each === place)));
    input.setAttribute("aria-activedescendant", list.children[place]?.id ?? "");
  }

  function close() {
    request?.abort();
    show([]);
  }

  input.addEventListener("input", async () => {
    if (!input.value.trim()) return close();
    request?.abort();
    request = new AbortController();
    const query = new URLSearchParams({ word: input.value.trimStart() });
    if (input.form.elements.index) query.set("index", input.form.elements.index.value);
    try {
      show((await (await fetched(`/suggestions?${query}`, request.signal)).json()).rows);
    } catch {
      // A later key has taken its place, or the server is gone, which the page says.
    }
  });
  input.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const places = list.children.length + 1;
    if (step) {
      event.preventDefault();
      activate(((active + 1 + step + places) % places) - 1);
    } else if (event.key === "Enter" && active >= 0) {
      input.value = list.children[active].dataset.word;
    } else if (event.key === "Escape") {
      close();
    }
  });
  input.addEventListener("blur", close);
  list.addEventListener("mousedown", (event) => {
    event.preventDefault();
    input.value = event.target.closest("li")?.dataset.word ?? input.value;
    input.form.requestSubmit();
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && !event.target.closest("input, textarea, select")) {
      event.preventDefault();
      input.focus();
    }
  });
}

async function watchStore() {
  if (!document.hidden && !("uploading" in document.body.dataset)) {
    const status = await fetched("/status").then((each) => each.json(), () => null);
    element("offline").hidden = Boolean(status);
    element("busy").hidden = !status?.busy;
    element("progress").hidden = true;
    if (status?.progress) showProgress(status.progress);
    if (status?.version && status.version !== document.body.dataset.version) {
      if ("waiting" in document.body.dataset) return location.reload();
      const documents = (status.documents ?? 0).toLocaleString("en");
      element("changed").firstChild.textContent = `The corpus has changed. Documents now: ${documents}.`;
      element("changed").hidden = false;
    }
  }
  setTimeout(watchStore, POLL_MS);
}

function announceSlowPages() {
  let timer;
  const leaving = () => {
    clearTimeout(timer);
    timer = setTimeout(() => (element("slow").hidden = false), SLOW_MS);
  };
  document.addEventListener("submit", leaving);
  document.addEventListener("click", (event) => {
    const opensElsewhere = event.ctrlKey || event.metaKey || event.shiftKey;
    if (!opensElsewhere && event.target.closest("a[href^='/']:not([download])")) leaving();
  });
  addEventListener("pagehide", () => {
    clearTimeout(timer);
    element("slow").hidden = true;
  });
}

document.querySelectorAll("[data-source]").forEach(loadPanel);
if (element("search")) suggestWords(element("search"));
announceSlowPages();
setTimeout(watchStore, POLL_MS);
element("changed").lastChild.addEventListener("click", () => location.reload());

// An address is easier to share without the fields that were left empty.
document.addEventListener("formdata", ({ formData }) => {
  const entries = [...formData];
  entries.forEach(([name]) => formData.delete(name));
  entries.filter(([, value]) => value !== "").forEach((entry) => formData.append(...entry));
});
document.querySelector("textarea")?.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form.requestSubmit();
});
const side = document.querySelector(".side");
const narrow = matchMedia("(max-width: 56rem)");
const fold = () => side && (side.open = !narrow.matches);
narrow.addEventListener("change", fold);
fold();
