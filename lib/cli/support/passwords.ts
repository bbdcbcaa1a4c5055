const PASSWORDS = [/(?<=\/\/[^/:]*):.+@/s, /\bpassword=[^&\s]+/i];

/** Hides the passwords in the command's own arguments, which a message may quote whole. */
export function withoutPasswords(text: string): string {
  const secrets = process.argv.flatMap((word) =>
    PASSWORDS.flatMap((pattern) => pattern.exec(word)?.[0] ?? []),
  );
  return secrets.reduce((shown, secret) => {
    const hidden = secret.startsWith(':') ? ':****@' : 'password=****';
    return shown.replaceAll(secret, hidden).replaceAll(JSON.stringify(secret).slice(1, -1), hidden);
  }, text);
}
