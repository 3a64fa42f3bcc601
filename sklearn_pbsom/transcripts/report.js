const audio = document.querySelector("audio");
const chooser = document.querySelector("label");
const table = document.querySelector("table");
const cues = [...document.querySelectorAll("[data-end]")];

const askIfMissing = () => (chooser.hidden = Boolean(audio.src) && !audio.error);
askIfMissing();
audio.addEventListener("error", askIfMissing);
audio.addEventListener("loadedmetadata", askIfMissing);
chooser.addEventListener("change", ({ target }) => {
  if (target.files.length) audio.src = URL.createObjectURL(target.files[0]);
});

document.addEventListener("click", ({ target, clientX }) => {
  if (!target.dataset.start && !target.closest(".lane div")) return;
  if (target.dataset.end && String(getSelection())) return; // A drag selects text.
  const lane = target.closest(".lane div")?.getBoundingClientRect();
  const clicked = lane && ((clientX - lane.left) / lane.width) * table.dataset.length;
  audio.currentTime = target.dataset.start ?? clicked;
  audio.play().catch(askIfMissing);
});

audio.addEventListener("timeupdate", () => {
  const now = audio.currentTime;
  table.style.setProperty("--now", `${(100 * now) / table.dataset.length}%`);
  for (const cue of cues) {
    cue.classList.toggle("now", cue.dataset.start <= now && now < cue.dataset.end);
  }
});
