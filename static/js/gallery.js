// The gallery's page.
import { installCommands } from "./commands.js";
import { installHistogram } from "./histogram.js";
import { installMenus } from "./menus.js";
import { installNews } from "./news.js";
import { installPictures } from "./pictures.js";
import { installPreviews } from "./preview.js";

installMenus();
installHistogram();
installPreviews();
installNews();
installPictures();
installCommands({ filter: () => document.getElementById("where").focus() });
