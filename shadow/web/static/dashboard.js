// Conveniences only: every page works without this script.

for (const button of document.querySelectorAll("[data-print]")) {
  button.hidden = false;
  button.addEventListener("click", () => print());
}

// Says so before the upload, which the server would cut off half way.
for (const box of document.querySelectorAll("[data-most-bytes]")) {
  box.addEventListener("change", () => {
    box.setCustomValidity(box.files[0]?.size > box.dataset.mostBytes ? box.dataset.tooLarge : "");
    box.reportValidity();
  });
}

const explorer = document.querySelector("#explorer");
if (explorer) followControls(explorer);

// Shows at once what a control would do. The server reads the boxes, so their messages come with its answer.
function followControls(form) {
  const results = document.querySelector("#results");
  let busy = false;
  let again = false;

  function show(page) {
    for (const box of form.querySelectorAll("[aria-describedby]")) {
      const answered = page.getElementById(box.id);
      const fault = box.getAttribute("aria-describedby");
      document.getElementById(fault).textContent = page.getElementById(fault)?.textContent ?? "";
      box.ariaInvalid = answered?.ariaInvalid;
    }
    results.replaceChildren(...(page.querySelector("#results") ?? page.querySelector("main")).childNodes);
  }

  async function refresh() {
    again = true;
    if (busy) return;
    results.ariaBusy = busy = true;
    while (again) {
      again = false;
      const address = "/thresholds?" + new URLSearchParams(new FormData(form));
      try {
        const answer = await fetch(address);
        if (answer.redirected) return location.assign(answer.url);
        show(new DOMParser().parseFromString(await answer.text(), "text/html"));
        history.replaceState(null, "", address);
      } catch {
        results.textContent = "The server did not answer. Move a control to try again.";
      }
    }
    results.ariaBusy = busy = false;
  }

  // Another model has other scores, and so other sliders.
  form.elements.model.addEventListener("change", () => form.requestSubmit());
  form.addEventListener("input", ({ target }) => {
    const group = target.closest("fieldset");
    if (!group) return;
    group.querySelector("[type=radio]").checked = true;
    const [slider, box] = ["[type=range]", "[type=text]"].map((kind) => target.closest(".control")?.querySelector(kind));
    if (target === slider) {
      // Enough decimals for a thousand places on the slider, however narrow its range.
      const decimals = Math.ceil(3 - Math.log10(slider.max - slider.min));
      box.value = Number(slider.valueAsNumber.toFixed(Math.min(Math.max(decimals, 0), 17)));
    } else if (target === box) {
      const typed = Number((box.value || box.placeholder).replace(",", "."));
      if (Number.isFinite(typed)) slider.value = typed;
    }
    refresh();
  });
}
