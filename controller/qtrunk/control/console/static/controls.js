// Whether the buttons that change something may be used. They stay in the keyboard's order anyway.

const obstacles = new Set(["connecting"]);

export function setObstacle(name, present) {
  if (present) obstacles.add(name);
  else obstacles.delete(name);
  showObstacles();
}

export function showObstacles() {
  for (const button of document.querySelectorAll("[data-changes]")) {
    button.setAttribute("aria-disabled", obstacles.size > 0);
  }
}

export const mayChange = () => obstacles.size === 0;

/** Runs one change at a time. */
export async function attempt(change, showFailure) {
  if (!mayChange()) return;
  setObstacle("busy", true);
  try {
    await change();
  } catch (error) {
    showFailure(error.message);
  } finally {
    setObstacle("busy", false);
  }
}
