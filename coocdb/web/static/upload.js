// Sends the files that are dropped on any page, or chosen, and keeps their preview up to date.
// Sending changes nothing: the server holds the files until the user adds them from the preview.

import { ROOT, causeOf, fetchedPage, showMessage, showProgress } from "./explorer.js";

const state = document.body.dataset;
const queue = [];

// Resolves to the address of the files' preview, or to null if they did not arrive.
function send(files) {
  const body = new FormData();
  for (const file of files) body.append("files", file);
  // Unlike fetch, this tells how much has been sent.
  const request = new XMLHttpRequest();
  request.open("POST", `${ROOT}changes/upload`);
  request.setRequestHeader("Accept", "text/html");
  const description = `Sending ${files[0].name}`;
  showProgress({ description });
  request.upload.onprogress = ({ loaded, total }) => showProgress({ description, done: loaded, total });
  return new Promise((resolve) => {
    request.onloadend = () => {
      if (request.status === 200) return resolve(JSON.parse(request.response).address);
      const page = new DOMParser().parseFromString(request.response, "text/html");
      const cause = page.querySelector("main p")?.textContent ??
        "The server does not answer, or this is a folder. A folder can be sent as a zip file.";
      showMessage(`${files[0].name} was not sent, so nothing of it was added. ${cause}`);
      resolve(null);
    };
    request.send(body);
  });
}

// Files that come while others are being sent wait their turn, and get a preview of their own.
async function upload(files, replaces) {
  if (!files.length) return;
  queue.push({ files, replaces });
  if ("uploading" in state) return;
  state.uploading = "";
  const previews = [];
  while (queue.length) {
    const { files, replaces } = queue.shift();
    const address = await send(files);
    const choice = replaces ? `&${new URLSearchParams({ existing: `replace:${replaces}` })}` : "";
    previews.push(address && address + choice);
  }
  delete state.uploading;
  showProgress(null);
  const first = previews.find(Boolean);
  if (!first) return;
  if (document.getElementById("preview")) return showMessage("The new files will follow these.");
  if (previews.includes(null)) sessionStorage.message = document.getElementById("message").firstChild.textContent;
  location.assign(first);
}

function nameLanguages() {
  const select = document.querySelector("select[name=language]");
  if (!select) return;
  const names = new Intl.DisplayNames("en", { type: "language" });
  const known = [...select.options].filter(({ value }) => value !== "und");
  known.forEach((option) => (option.text = names.of(option.value)));
  const chosen = select.value;
  select.prepend(...known.sort((a, b) => a.text.localeCompare(b.text)));
  select.value = chosen;
}

let previewing;
async function updatePreview(form) {
  previewing?.abort();
  const { signal } = (previewing = new AbortController());
  const address = `${form.action}?${new URLSearchParams(new FormData(form))}`;
  history.replaceState(null, "", address);
  form.ariaBusy = "true";
  try {
    const fresh = (await fetchedPage(address, signal)).getElementById("preview");
    if (!fresh) return location.reload();
    const { name, value, type } = document.activeElement;
    const isSame = (each) => each.name === name && (each.value === value || type === "select-one");
    fresh.querySelector("details").open ||= form.querySelector("details").open;
    form.replaceWith(fresh);
    nameLanguages();
    if (name) [...fresh.elements].find(isSame)?.focus({ preventScroll: true });
  } catch (error) {
    if (!signal.aborted) showMessage(causeOf(error));
  }
}

document.addEventListener("change", ({ target }) => {
  if (target.type === "file") {
    upload([...target.files], target.dataset.replaces);
    target.value = "";
  } else if (target.form?.id === "preview" && !["existing", "language"].includes(target.name)) {
    updatePreview(target.form);
  }
});
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", name === "dragover");
    if (name === "drop") upload([...event.dataTransfer.files]);
  });
}
// Leaving the page would stop the files that are being sent.
addEventListener("beforeunload", (event) => "uploading" in state && event.preventDefault());

nameLanguages();
if (sessionStorage.message) {
  showMessage(sessionStorage.message);
  delete sessionStorage.message;
}
