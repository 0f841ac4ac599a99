// Who is looking. Every later request is made in their name.

import { actAs, request, session } from "./api.js";
import { setClock } from "./time.js";

/** @import { Person } from "./types.js" */

/** @type {Promise<Person> | undefined} */
let known;

session.addEventListener("person-changed", forgetPerson);

/** @returns {Promise<Person>} */
export function whoAmI() {
  if (known) return known;
  const asked = request("GET", "/me").then(
    (person) => {
      setClock(person.now);
      actAs(person);
      return person;
    },
    (error) => {
      if (known === asked) forgetPerson();
      throw error;
    },
  );
  return (known = asked);
}

export function forgetPerson() {
  known = undefined;
}
