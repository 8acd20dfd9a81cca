import { execa } from 'execa';

/** A serving certificate for a DNS name, and its key. */
export async function selfSigned(name) {
  const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', '-'];
  const subject = ['-subj', `/CN=${name}`, '-addext', `subjectAltName=DNS:${name}`];
  const { stdout } = await execa('openssl', ['req', '-x509', ...key, ...subject]);
  const split = stdout.indexOf('-----BEGIN CERTIFICATE');
  return { key: stdout.slice(0, split), cert: stdout.slice(split) };
}
