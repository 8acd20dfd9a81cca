// The token is kept in the browser's storage for this address and port, so that a link opens in a new tab.
// A cookie would also go to every other port.

/** A token that this tab was given. It replaces the stored one only when the server has accepted it. */
let offered: string | undefined;

export const currentToken = (): string | undefined => offered ?? localStorage.getItem('token') ?? undefined;

export function offerToken(token: string | undefined): void {
  offered = token;
}

export function keepToken(accepted: string): void {
  if (offered !== accepted) return;
  localStorage.setItem('token', accepted);
  offered = undefined;
}

export function forgetToken(): void {
  localStorage.removeItem('token');
  location.reload();
}
