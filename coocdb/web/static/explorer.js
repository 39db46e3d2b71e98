// Pages are links and forms, which the server renders. This adds what they cannot do alone:
// parts that come later, suggestions, and news of changes.

export const ROOT = new URL("..", import.meta.url).pathname;
const POLL_MS = 1500;
const JOB_POLL_MS = 250;
const SLOW_MS = 700;
const element = (id) => document.getElementById(id);

export function showProgress(progress) {
  element("progress").hidden = !progress;
  if (!progress) return;
  const [label, bar] = element("progress").children;
  label.textContent = `${progress.description}…`;
  if (progress.total) bar.value = progress.done / progress.total;
  else bar.removeAttribute("value");
}

export function showMessage(text) {
  element("message").firstChild.textContent = text;
  element("message").hidden = false;
}

// Asking for HTML makes the server word any failure for a page.
async function fetched(address, signal) {
  const response = await fetch(address, { signal, headers: { Accept: "text/html" } });
  if (response.ok) return response;
  const cause = parsed(await response.text()).querySelector("main p")?.textContent;
  throw Object.assign(new Error(cause), { status: response.status });
}

function parsed(html) {
  return new DOMParser().parseFromString(html, "text/html");
}

export async function fetchedPage(address, signal) {
  return parsed(await (await fetched(address, signal)).text());
}

export function causeOf(error) {
  return error.status ? error.message : "The server does not answer.";
}

// Replaces a panel's result and its links for downloads. Its controls stay, as they may be in use.
async function loadResult(result, address) {
  const panel = result.closest(".panel");
  try {
    const fresh = await fetchedPage(address);
    if (!result.isConnected) return;
    panel.querySelector("header").replaceWith(fresh.querySelector("header"));
    result.replaceWith(fresh.querySelector(".result"));
  } catch (error) {
    const message = result.querySelector(".pending");
    if (!message) return showMessage(causeOf(error));
    message.className = "notice failure";
    message.textContent = `This part could not be loaded. ${causeOf(error)}`;
    result.removeAttribute("aria-busy");
    delete result.dataset.source;
  }
}

// The slowest parts wait until the others have come, so that they do not hold those up.
async function loadResults() {
  for (const turn of [1, 2]) {
    const results = document.querySelectorAll(`[data-source][data-turn="${turn}"]`);
    await Promise.all([...results].map((result) => loadResult(result, result.dataset.source)));
  }
}

// "Show more" lengthens its panel where it stands, and notes that in the address.
async function showMore(link) {
  const [result, { id }] = [link.closest(".result"), link.closest(".panel")];
  const address = new URL(location);
  address.searchParams.set(`rows.${id}`, new URL(link.href).searchParams.get(`rows.${id}`));
  history.replaceState(null, "", address);
  address.searchParams.set("panel", id);
  link.textContent = "Counting…";
  await loadResult(result, address);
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
      show((await (await fetched(`${ROOT}suggestions?${query}`, request.signal)).json()).rows);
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

// Returns the server's JSON. If there is none, it shows why and returns null.
async function polled(path) {
  let [answer, status] = [null, 200];
  try {
    answer = await (await fetched(ROOT + path)).json();
  } catch (error) {
    status = error.status;
  }
  element("restarted").hidden = status !== 401;
  element("offline").hidden = Boolean(answer) || status === 401;
  if (!("uploading" in document.body.dataset)) showProgress(answer?.progress);
  return answer;
}

async function watchStore() {
  if (!document.hidden) {
    const status = await polled("status");
    element("busy").hidden = !status?.busy;
    if (status?.version && status.version !== document.body.dataset.version) {
      const { dataset } = document.body;
      if ("waiting" in dataset && !("uploading" in dataset)) return location.reload();
      const documents = (status.documents ?? 0).toLocaleString("en");
      element("changed").firstChild.textContent = `The corpus has changed. Documents now: ${documents}.`;
      element("changed").hidden = false;
    }
  }
  setTimeout(watchStore, POLL_MS);
}

async function watchJob(job) {
  const state = await polled(`changes/state?job=${job}`);
  if (state && !state.is_running && !("uploading" in document.body.dataset)) location.reload();
  else setTimeout(watchJob, state ? JOB_POLL_MS : POLL_MS, job);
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
    if (!opensElsewhere && event.target.closest("a[href^='/']:not(.download, .more)")) leaving();
  });
  addEventListener("pagehide", () => {
    clearTimeout(timer);
    element("slow").hidden = true;
  });
}

// After Back, a browser may bring a page back as it was left. Its controls then hold the values
// that led to the next page, and its unfinished parts have been dropped.
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return;
  for (const form of document.forms) form.reset();
  loadResults();
});
loadResults();
if (element("search")) suggestWords(element("search"));
announceSlowPages();
const job = element("report")?.dataset.job;
setTimeout(job ? watchJob : watchStore, job ? JOB_POLL_MS : POLL_MS, job);

element("changed").lastChild.addEventListener("click", () => location.reload());
element("message").lastChild.addEventListener("click", () => (element("message").hidden = true));
document.addEventListener("click", (event) => {
  if (!event.target.matches("a.more")) return;
  event.preventDefault();
  showMore(event.target);
});
document.addEventListener("keydown", ({ key, target }) => {
  if (key !== "Escape" || target === element("search")) return;
  if (element("message").hidden) element("close")?.click();
  element("message").hidden = true;
});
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
