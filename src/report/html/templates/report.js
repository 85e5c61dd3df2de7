"use strict";
// Filters the trials that the page already holds. It never turns text into markup.
const PAGE = 50;
const $ = (id) => document.getElementById(id);
const trials = [...document.querySelectorAll(".trial")];
const texts = new Map();
let limit = PAGE;
let narrowing = null;

function textOf(trial) {
  if (!texts.has(trial)) texts.set(trial, trial.textContent.toLowerCase());
  return texts.get(trial);
}

function show() {
  const words = $("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const outcome = $("outcome").value;
  let found = 0;
  for (const trial of trials) {
    const fits =
      (!outcome || trial.dataset.is === outcome) &&
      (!narrowing || narrowing.fits(trial)) &&
      words.every((word) => textOf(trial).includes(word));
    if (fits) found += 1;
    trial.hidden = !fits || found > limit;
  }
  $("shown").textContent = `${found} of ${trials.length}`;
  $("more").hidden = found <= limit;
  $("narrowed").hidden = !narrowing;
  $("narrowed").textContent = narrowing ? `${narrowing.name} ✕` : "";
}

function refilter() {
  limit = PAGE;
  show();
}

function narrow(link) {
  const { cause, policies, outcome } = link.dataset;
  $("search").value = "";
  $("outcome").value = outcome ?? "";
  narrowing = null;
  if (cause !== undefined) {
    const fits = (trial) => [...trial.querySelectorAll(".cause")].some((named) => named.textContent === cause);
    narrowing = { name: cause, fits };
  } else if (policies !== undefined) {
    const fits = (trial) => policies.split(" ").every((policy) => trial.dataset.posed.split(" ").includes(policy));
    narrowing = { name: link.dataset.name, fits };
  }
  refilter();
}

// Opens the trial or the prompt that a link names, even where a filter hides it.
function reveal(hash) {
  const target = $(hash.slice(1));
  if (!(target instanceof HTMLDetailsElement)) return;
  target.hidden = false;
  target.open = true;
  target.scrollIntoView();
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  const hash = link?.getAttribute("href");
  if (hash === "#trials") narrow(link);
  else if (hash) reveal(hash);
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === $("search")) return;
  event.preventDefault();
  $("search").focus();
});
$("search").addEventListener("input", refilter);
$("outcome").addEventListener("change", refilter);
$("narrowed").addEventListener("click", () => {
  narrowing = null;
  refilter();
});
$("more").addEventListener("click", () => {
  limit += 4 * PAGE;
  show();
});
$("controls").hidden = false;
show();
reveal(location.hash);
