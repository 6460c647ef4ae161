// Takes a token from the link, this tab or the form, and opens the console with it.

const STORED = "qtrunk-token";
const field = document.querySelector("input");

async function refusal(token) {
  if (!/^[!-~]+$/.test(token)) return "That is not a token.";
  try {
    const reply = await fetch("/console/session", {
      headers: { Authorization: `Bearer ${token}` },
    });
    if (!reply.ok) return "The token is unknown or revoked.";
    // The cookie from that reply is what lets the browser load the console's files.
    if (!(await fetch("/console/session")).ok) return "Allow cookies for this site, and try again.";
  } catch {
    return "The controller does not answer.";
  }
  return "";
}

async function signIn(token) {
  sessionStorage.removeItem(STORED);
  const reason = token ? await refusal(token) : "";
  if (token && !reason) {
    sessionStorage.setItem(STORED, token);
    location.replace("/console/");
    return;
  }
  document.querySelector("[role=alert]").textContent = reason;
  document.querySelector("main").hidden = false;
  field.focus();
}

function start() {
  const linked = new URLSearchParams(location.hash.slice(1)).get("token");
  history.replaceState(null, "", "/");
  signIn(linked ?? sessionStorage.getItem(STORED));
}

document.querySelector("form").addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(field.value.trim());
});
addEventListener("hashchange", start);
start();
